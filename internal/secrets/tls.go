package secrets

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// TLS says how to encrypt. The zero value trusts the system's authorities.
type TLS struct {
	// CAFile holds, in PEM, the only authorities to trust.
	CAFile string
	// CertFile and KeyFile are the client's own, in PEM. They are read again for each connection.
	CertFile, KeyFile string
	// ServerName replaces each server's host name in the check of its certificate.
	ServerName string
}

// Validate reads no file.
func (t *TLS) Validate() error {
	if (t.CertFile == "") != (t.KeyFile == "") {
		return errors.New("cert-file and key-file go together")
	}
	return nil
}

// Config reads the files.
func (t *TLS) Config() (*tls.Config, error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	authorities, err := ReadCAs(t.CAFile)
	if err != nil {
		return nil, fmt.Errorf("ca-file: %w", err)
	}
	config := &tls.Config{ServerName: t.ServerName, RootCAs: authorities}
	if t.CertFile != "" {
		if _, err := t.certificate(nil); err != nil {
			return nil, err
		}
		config.GetClientCertificate = t.certificate
	}
	return config, nil
}

func (t *TLS) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("cert-file %s with key-file %s: %w", t.CertFile, t.KeyFile, err)
	}
	return &pair, nil
}

// ReadCAs reads PEM certificates. Without a path there are none.
func ReadCAs(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}
