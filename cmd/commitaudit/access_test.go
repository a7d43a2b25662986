package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coltracepb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpccredentials "google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/commitaudit/commitaudit/internal/engine/enginetest"
	"github.com/commitaudit/commitaudit/test/must"
)

const (
	ingestToken = "ingest-0123456789abcdef"
	readToken   = "read-0123456789abcdef"
)

// selfSigned writes NAME.pem and NAME.key: a certificate for loopback that is its own authority.
func (u user) selfSigned(name string) tls.Certificate {
	key := must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der := must.Get(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	private := must.Get(x509.MarshalPKCS8PrivateKey(key))
	u.write(name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	u.write(name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	return must.Get(tls.LoadX509KeyPair(filepath.Join(u.dir, name+".pem"), filepath.Join(u.dir, name+".key")))
}

// listenOn starts serve without probing it, and returns the loopback addresses of its three listeners.
func (u user) listenOn(flags ...string) (s *service, addresses []string) {
	s = u.newServe(flags...)
	require.True(u.t, s.Launch().Listens(), "serve did not start")
	listening := regexp.MustCompile(`listening otlp-grpc=(\S+) otlp-http=(\S+) http=(\S+)\n`)
	for _, address := range listening.FindStringSubmatch(s.Log())[1:] {
		_, port, err := net.SplitHostPort(address)
		must.Succeed(u.t, err)
		addresses = append(addresses, "127.0.0.1:"+port)
	}
	return s, addresses
}

// answer is the status of a request with these headers, or 0 if the connection is refused. A URL of traces gets a POST.
func answer(t *testing.T, config *tls.Config, url string, headers ...string) int {
	t.Helper()
	method, body := http.MethodGet, io.Reader(nil)
	if strings.HasSuffix(url, "/v1/traces") {
		method, body = http.MethodPost, strings.NewReader("{}")
	}
	request := must.Get(http.NewRequestWithContext(t.Context(), method, url, body))
	request.Header.Set("Content-Type", "application/json")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestUnsafeAccessIsRefusedWithItsRemedy(t *testing.T) {
	u := newUser(t)
	u.write("same", ingestToken)
	u.write("short", "hunter2\n")
	u.write("empty", "\n")
	u.selfSigned("ca")
	for flags, want := range map[string]string{
		"--otlp-grpc 0.0.0.0:0":                           "--open ingest",
		"--otlp-http :0 --read-token-file same":           "--ingest-token-file",
		"--http [::]:0 --ingest-token-file same":          "--read-token-file",
		"--http 0.0.0.0:0 --open ingest":                  "--open read",
		"--ingest-token-file same --read-token-file same": "must differ",
		"--read-token-file same --open read":              "one or the other",
		"--read-token-file short":                         "line 1: a token is 16 or more",
		"--read-token-file empty":                         "holds no token",
		"--read-token-file absent":                        "no such file",
		"--read-client-ca ca.pem":                         "needs --tls-cert",
		"--read-client-ca same":                           "no PEM certificate",
		"--tls-cert ca.pem --tls-key ca.key --ingest-client-ca ca.pem --read-client-ca ca.pem": "must differ",
		"--tls-cert ca.pem":                "go together",
		"--tls-cert ca.pem --tls-key same": "--tls-key same",
	} {
		_, stderr := u.exits(exitError, serveWith(append(strings.Fields(flags), "--data", "data")...)...)
		if !strings.Contains(stderr, want) || strings.Contains(stderr, "hunter2") || strings.Contains(stderr, ingestToken) {
			t.Errorf("%s: got %q, want %q and no secret", flags, stderr, want)
		}
	}
}

func TestEachDoorTakesItsOwnCredentialsOverTLS(t *testing.T) {
	u := newUser(t)
	roots := x509.NewCertPool()
	roots.AddCert(u.selfSigned("server").Leaf)
	with := func(certificates ...tls.Certificate) *tls.Config {
		return &tls.Config{RootCAs: roots, Certificates: certificates}
	}
	nobody, consumer, engineer := with(), with(u.selfSigned("consumer")), with(u.selfSigned("engineer"))
	// As Notepad saves it, with an old token that still counts.
	u.write("tokens", "\uFEFFold-"+ingestToken+"\r\n"+ingestToken+"\r\n")
	dsn := enginetest.DSN(t)
	s, at := u.with("COMMITAUDIT_READ_TOKEN="+readToken).listenOn("--clickhouse", dsn, "--otlp-grpc", "0.0.0.0:0", "--otlp-http", "0.0.0.0:0", "--http", "0.0.0.0:0",
		"--tls-cert", "server.pem", "--tls-key", "server.key", "--ingest-token-file", "tokens", "--ingest-client-ca", "consumer.pem", "--read-client-ca", "engineer.pem")

	basic := &http.Request{Header: http.Header{}}
	basic.SetBasicAuth("anyone", readToken)
	for i, c := range []struct {
		config         *tls.Config
		authorization  string
		ingests, reads bool
	}{
		{nobody, "", false, false},
		{nobody, "Bearer ", false, false},
		{nobody, "Bearer " + ingestToken[:20], false, false},
		{nobody, "Bearer " + ingestToken, true, false},
		{nobody, "bearer old-" + ingestToken, true, false},
		{nobody, "Bearer " + readToken, false, true},
		{nobody, basic.Header.Get("Authorization"), false, true},
		{consumer, "", true, false},
		{engineer, "", false, true},
	} {
		allowed := func(url string) bool {
			return answer(t, c.config, "https://"+url, "Authorization: "+c.authorization) == http.StatusOK
		}
		conn, err := grpc.NewClient(at[0], grpc.WithTransportCredentials(grpccredentials.NewTLS(c.config)))
		must.Succeed(t, err)
		_, err = coltracepb.NewTraceServiceClient(conn).Export(metadata.AppendToOutgoingContext(t.Context(), "authorization", c.authorization), &coltracepb.ExportTraceServiceRequest{})
		conn.Close()
		if err != nil && status.Code(err) != codes.Unauthenticated {
			t.Errorf("case %d: %v", i, err)
		}
		got := fmt.Sprint(err == nil, allowed(at[1]+"/v1/traces"), allowed(at[2]+"/"), allowed(at[2]+"/api/v1/findings"), allowed(at[2]+"/metrics"), allowed(at[2]+"/healthz"))
		assert.Equal(t, fmt.Sprint(c.ingests, c.ingests, c.reads, c.reads, c.reads, true), got, "case %d: whether gRPC, HTTP, page, API, metrics and probe let it in", i)
	}
	if answer(t, nil, "http://"+at[1]+"/v1/traces", "Authorization: Bearer "+ingestToken) == http.StatusOK || answer(t, nil, "http://"+at[2]+"/healthz") == http.StatusOK {
		t.Error("a listener spoke plain HTTP")
	}
	renewed := x509.NewCertPool()
	renewed.AddCert(u.selfSigned("server").Leaf)
	assert.Equal(t, http.StatusOK, answer(t, &tls.Config{RootCAs: renewed}, "https://"+at[2]+"/healthz"), "with the renewed certificate")

	shown := s.Log()
	if runtime.GOOS == "linux" {
		arguments, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", s.Cmd.Process.Pid))
		must.Succeed(t, err)
		shown += string(arguments)
	}
	for _, secret := range []string{ingestToken, readToken, passwords.FindStringSubmatch(dsn)[1]} {
		assert.NotContains(t, shown, secret)
		assert.Contains(t, shown, "without a valid credential")
	}
}

func TestOtherSitesCannotUseABrowser(t *testing.T) {
	_, at := newUser(t).listenOn("--clickhouse", enginetest.DSN(t), "--allow-host", "audit.internal", "--otlp-http", "0.0.0.0:0", "--open", "ingest")
	page, api, traces := "http://"+at[2]+"/", "http://"+at[2]+"/api/v1/findings", "http://"+at[1]+"/v1/traces"
	for _, c := range []struct {
		want    int
		url     string
		headers []string
	}{
		{200, page, nil},
		{200, page, []string{"Host: localhost:4380"}},
		{200, page, []string{"Host: [::1]:4380"}},
		{200, page, []string{"Host: Audit.Internal"}},
		{200, page, []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: document"}},
		{200, page + "healthz", []string{"Host: pod.example"}},
		{200, traces, []string{"Host: audit.svc.example"}},
		{403, page, []string{"Host: rebound.example:4380", "Sec-Fetch-Site: same-origin"}},
		{403, api, []string{"Host: localhost.rebound.example"}},
		{403, page + "metrics", []string{"Host: rebound.example"}},
		{403, api, []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: no-cors", "Sec-Fetch-Dest: script"}},
		{403, page, []string{"Sec-Fetch-Site: same-site", "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: iframe"}},
		{403, api, []string{"Origin: http://other.example"}},
		{403, api, []string{"Origin: null"}},
		{403, traces, []string{"Host: rebound.example", "Origin: http://rebound.example"}},
	} {
		assert.Equal(t, c.want, answer(t, nil, c.url, c.headers...), "%s with %q", c.url, c.headers)
	}
}
