package kafkaauth

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitaudit/commitaudit/internal/secrets"
	"github.com/commitaudit/commitaudit/test/must"
)

// secretMark is part of every secret in these tests, and may show in no error or log.
const secretMark = "s3cret"

// TestMain leaves the AWS SDK nothing to find but what a test gives it.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	_ = os.Setenv("AWS_CONFIG_FILE", os.DevNull)
	_ = os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	m.Run()
}

func write(t *testing.T, path, content string) string {
	must.Succeed(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func file(t *testing.T, content string) string {
	return write(t, filepath.Join(t.TempDir(), "file"), content)
}

// identity is a self-signed certificate for kafka.test, and so its own authority.
type identity struct {
	certFile, keyFile string
	pair              tls.Certificate
}

func newIdentity(t *testing.T) identity {
	key := ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
	template := &x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, DNSNames: []string{"kafka.test"}, NotAfter: time.Now().Add(time.Hour)}
	encoded := func(kind string, der []byte) string {
		return file(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	id := identity{
		certFile: encoded("CERTIFICATE", must.Get(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))),
		keyFile:  encoded("PRIVATE KEY", must.Get(x509.MarshalPKCS8PrivateKey(key))),
	}
	id.pair = must.Get(tls.LoadX509KeyPair(id.certFile, id.keyFile))
	return id
}

func (id identity) serving() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{id.pair}}
}

func (id identity) trusted() *secrets.TLS {
	return &secrets.TLS{CAFile: id.certFile, ServerName: "kafka.test"}
}

func newKafka(t *testing.T, options ...kfake.Opt) *kfake.Cluster {
	kafka := kfake.MustCluster(append(options, kfake.NumBrokers(1))...)
	t.Cleanup(kafka.Close)
	return kafka
}

// judgeLogins makes kafka offer a mechanism that kfake lacks. A login is refused with judge's error.
func judgeLogins(kafka *kfake.Cluster, mechanism string, judge func(sent []byte) (answer []byte, err error)) {
	kafka.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		kafka.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
		if request.(*kmsg.SASLHandshakeRequest).Mechanism != mechanism {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return response, nil, true
	})
	kafka.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		kafka.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		var err error
		if response.SASLAuthBytes, err = judge(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes); err != nil {
			response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(err.Error())
		}
		return response, nil, true
	})
}

type clientLog struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *clientLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

// connect makes one request on a new connection. It must succeed if cause is empty, and otherwise name the cause.
func connect(t *testing.T, kafka *kfake.Cluster, options []kgo.Opt, cause string) {
	t.Helper()
	var log clientLog
	client := must.Get(kgo.NewClient(append(options, kgo.SeedBrokers(kafka.ListenAddrs()...), kgo.RequestRetries(0),
		kgo.DisableClientMetrics(), kgo.WithLogger(kgo.BasicLogger(&log, kgo.LogLevelDebug, nil)))...))
	_, err := client.SeedBrokers()[0].Request(t.Context(), kmsg.NewPtrMetadataRequest())
	client.Close()
	expect(t, err, cause)
	log.mu.Lock()
	defer log.mu.Unlock()
	assert.NotEmpty(t, log.text.String())
	assert.NotContains(t, log.text.String(), secretMark)
}

func expect(t *testing.T, err error, cause string) {
	t.Helper()
	if got := fmt.Sprint(err); (err == nil) != (cause == "") || !strings.Contains(got, cause) || strings.Contains(got, secretMark) {
		t.Errorf("got error %s, want %q and no secret", got, cause)
	}
}
