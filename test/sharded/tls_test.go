package sharded

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/commitaudit/commitaudit/test/loopback"
	"github.com/commitaudit/commitaudit/test/must"
	"github.com/commitaudit/commitaudit/test/rig"
)

// certificate is for loopback, and is its own authority.
type certificate struct {
	tls.Certificate
	certFile, keyFile string
}

func newCertificate(t *testing.T, name string) (c certificate) {
	key := must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der := must.Get(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	private := must.Get(x509.MarshalPKCS8PrivateKey(key))
	c.certFile = rig.File(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	c.keyFile = rig.File(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	c.Certificate = must.Get(tls.LoadX509KeyPair(c.certFile, c.keyFile))
	return c
}

// behindTLS puts a listener that demands the client's certificate in front of a server, and returns its address.
func behindTLS(t *testing.T, s *server, own, client certificate) string {
	clients := x509.NewCertPool()
	clients.AddCert(client.Leaf)
	config := &tls.Config{Certificates: []tls.Certificate{own.Certificate}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert}
	return loopback.Proxy(t, s.Address, func(plain, inner net.Conn) {
		outer := tls.Server(plain, config)
		go func() { _, _ = io.Copy(inner, outer); inner.Close() }()
		_, _ = io.Copy(outer, inner)
	})
}

func TestTLSAndPasswordsToClickHouse(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	s.Start()
	own, client := newCertificate(t, "server"), newCertificate(t, "client")
	base := "clickhouse://audit@" + behindTLS(t, s, own, client) + "/audit?"
	trust, identity := "&ca-file="+own.certFile, "&cert-file="+client.certFile+"&key-file="+client.keyFile
	fromFile, fromEnv := "password-file="+rig.File(t, "\uFEFF"+password+"\r\n"), "password-env="+passwordVariable

	file := rig.File(t, string(spans("billing", poll(0, 3), done(0, 3), commit(3))))
	user{t, base + fromFile + trust + identity}.ok("import", file)
	assert.Contains(t, user{t, base + fromEnv + trust + identity}.ok("groups"), "billing")

	for parameters, want := range map[string]string{
		fromEnv + "&secure=true":                              "certificate signed by unknown authority",
		fromEnv + "&ca-file=" + client.certFile + identity:    "certificate signed by unknown authority",
		fromEnv + trust + identity + "&tls_server_name=other": "not valid for any names",
		fromEnv + trust: "connect to ClickHouse",
		fromEnv:         "connect to ClickHouse",
		fromEnv + trust + "&cert-file=" + client.certFile:          "cert-file and key-file go together",
		fromEnv + "&ca-file=" + own.keyFile:                        "holds no PEM certificate",
		fromEnv + "&ca-file=":                                      "ca-file is empty",
		fromEnv + "&" + fromFile:                                   "give only one",
		"password-env=UNSET" + trust + identity:                    "UNSET is unset or empty",
		"password-file=" + rig.File(t, "wrong") + trust + identity: "Authentication failed",
	} {
		user{t, base + parameters}.fails(want, "groups")
	}
}
