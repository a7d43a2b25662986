package kafkaauth

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/commitaudit/commitaudit/internal/secrets"
	"github.com/commitaudit/commitaudit/test/must"
)

func TestTLSChecksAuthorityAndName(t *testing.T) {
	server := newIdentity(t)
	kafka := newKafka(t, kfake.TLS(server.serving()))
	connect(t, kafka, must.Get(Options(server.trusted(), nil)), "")
	connect(t, kafka, must.Get(Options(newIdentity(t).trusted(), nil)), "unknown authority")
	connect(t, kafka, must.Get(Options(&secrets.TLS{ServerName: "kafka.test"}, nil)), "certificate")
	connect(t, kafka, must.Get(Options(&secrets.TLS{CAFile: server.certFile}, nil)), "cannot validate certificate for 127.0.0.1")
}

func TestMutualTLSFollowsARenewedCertificate(t *testing.T) {
	server, old, renewed := newIdentity(t), newIdentity(t), newIdentity(t)
	config := server.serving()
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	config.ClientCAs.AddCert(renewed.pair.Leaf)
	// In TLS 1.3 the refusal follows the handshake, and races with the closing of the connection.
	config.MaxVersion = tls.VersionTLS12
	kafka := newKafka(t, kfake.TLS(config))
	connect(t, kafka, must.Get(Options(server.trusted(), nil)), "remote error: tls")

	client := server.trusted()
	client.CertFile, client.KeyFile = old.certFile, old.keyFile
	options := must.Get(Options(client, nil))
	connect(t, kafka, options, "unknown certificate authority")
	expect(t, errors.Join(os.Rename(renewed.certFile, old.certFile), os.Rename(renewed.keyFile, old.keyFile)), "")
	connect(t, kafka, options, "")
}

func TestPasswords(t *testing.T) {
	const password = secretMark + " ,= "
	server := newIdentity(t)
	t.Setenv("AUDIT_TEST_PASSWORD", password)
	for _, mechanism := range []string{Plain, Scram256, Scram512} {
		t.Run(mechanism, func(t *testing.T) {
			kafka := newKafka(t, kfake.TLS(server.serving()), kfake.EnableSASL(), kfake.Superuser(mechanism, "audit", password))
			connect(t, kafka, must.Get(Options(server.trusted(), &SASL{Mechanism: mechanism, Username: "audit", Password: secrets.Secret{Env: "AUDIT_TEST_PASSWORD"}})), "")

			path := file(t, secretMark+"-wrong")
			options := must.Get(Options(server.trusted(), &SASL{Mechanism: mechanism, Username: "audit", Password: secrets.Secret{File: path}}))
			connect(t, kafka, options, "EOF") // kfake hangs up where Kafka answers.
			write(t, path, "\uFEFF"+password+"\r\n")
			connect(t, kafka, options, "")
			expect(t, os.Remove(path), "")
			connect(t, kafka, options, "password-file: open "+path)
		})
	}
}

func TestWrongPasswordGivesTheBrokersReason(t *testing.T) {
	kafka := newKafka(t)
	judgeLogins(kafka, "PLAIN", func([]byte) ([]byte, error) { return nil, errors.New("Invalid username or password") })
	connect(t, kafka, must.Get(Options(nil, &SASL{Mechanism: Plain, Username: "audit", Password: secrets.Secret{File: file(t, secretMark)}})), "Invalid username or password")
}

func TestBadSettingsAreRefusedAtTheStart(t *testing.T) {
	id, absent, junk := newIdentity(t), filepath.Join(t.TempDir(), "absent"), file(t, secretMark)
	for cause, settings := range map[string]secrets.TLS{
		"tls: ca-file: open " + absent: {CAFile: absent},
		"holds no PEM certificate":     {CAFile: junk},
		"go together":                  {KeyFile: id.keyFile},
		"no such file":                 {CertFile: id.certFile, KeyFile: absent},
		"any PEM data in key input":    {CertFile: id.certFile, KeyFile: junk},
		"does not match":               {CertFile: id.certFile, KeyFile: newIdentity(t).keyFile},
	} {
		_, err := Options(&settings, nil)
		expect(t, err, cause)
	}
	const issuer = "https://id.test/token"
	for cause, settings := range map[string]SASL{
		"mechanism must be one of":             {Mechanism: "GSSAPI"},
		"username is missing":                  {Mechanism: Plain},
		"either password-file or password-env": {Mechanism: Plain, Username: "a", Password: secrets.Secret{File: junk, Env: "B"}},
		"sasl: password-file: open " + absent:  {Mechanism: Scram256, Username: "a", Password: secrets.Secret{File: absent}},
		"is empty":                             {Mechanism: Plain, Username: "a", Password: secrets.Secret{File: file(t, "\n")}},
		"AUDIT_TEST_UNSET is unset":            {Mechanism: Plain, Username: "a", Password: secrets.Secret{Env: "AUDIT_TEST_UNSET"}},
		"PLAIN takes no token":                 {Mechanism: Plain, TokenFile: junk},
		"AWS_MSK_IAM takes no username":        {Mechanism: MSKIAM, Username: "a"},
		"OAUTHBEARER takes no profile":         {Mechanism: OAuthBearer, Profile: "a"},
		"either token-file, or":                {Mechanism: OAuthBearer, TokenFile: junk, TokenURL: issuer},
		"token-file: open " + absent:           {Mechanism: OAuthBearer, TokenFile: absent},
		"without a user or password":           {Mechanism: OAuthBearer, TokenURL: "https://a:" + secretMark + "@id.test"},
		"client-id is missing":                 {Mechanism: OAuthBearer, TokenURL: issuer},
		"client-secret-file: open " + absent:   {Mechanism: OAuthBearer, TokenURL: issuer, ClientID: "a", ClientSecret: secrets.Secret{File: absent}},
	} {
		_, err := Options(nil, &settings)
		expect(t, err, cause)
	}
}
