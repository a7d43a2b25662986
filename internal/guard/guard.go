// Package guard decides who may reach a listener. Ingest and reading each have a
// door of their own, so that no consumer's credential can read findings.
package guard

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
)

// Rules are those of every listener. The zero value allows loopback only, with no credentials.
type Rules struct {
	Ingest, Read Door
	// CertFile and KeyFile turn TLS on. They are read again for each connection, so renewal needs no restart.
	CertFile, KeyFile string
	// Hosts are the names, beside localhost and IP addresses, under which a page without credentials answers.
	Hosts []string
}

// Door says who may come in. Any one credential will do.
type Door struct {
	// Name is "ingest" or "read", as in the flags.
	Name   string
	Tokens []string
	// ClientCAs have signed the accepted client certificates.
	ClientCAs *x509.CertPool
	// Open lets anyone in on any address.
	Open bool
}

func (d Door) locked() bool { return len(d.Tokens) > 0 || d.ClientCAs != nil }

// Validate catches rules that contradict each other, and a certificate that cannot be read.
func (r Rules) Validate() error {
	for _, d := range []Door{r.Ingest, r.Read} {
		if d.Open && d.locked() {
			return fmt.Errorf("--open %s lets anyone in, so the %[1]s token or client CA would count for nothing: give one or the other", d.Name)
		}
		if d.ClientCAs != nil && r.CertFile == "" {
			return fmt.Errorf("--%s-client-ca needs --tls-cert and --tls-key", d.Name)
		}
	}
	if slices.ContainsFunc(r.Ingest.Tokens, func(token string) bool { return slices.Contains(r.Read.Tokens, token) }) {
		return errors.New("the ingest and read tokens must differ, or every consumer could read the findings")
	}
	if r.Ingest.ClientCAs != nil && r.Ingest.ClientCAs.Equal(r.Read.ClientCAs) {
		return errors.New("the ingest and read client CAs must differ, or every consumer could read the findings")
	}
	if (r.CertFile == "") != (r.KeyFile == "") {
		return errors.New("--tls-cert and --tls-key go together")
	}
	if r.CertFile == "" {
		return nil
	}
	_, err := r.certificate(nil)
	return err
}

// Listen binds an address, unless that would let strangers through the door unasked.
func (d Door) Listen(address string) (net.Listener, error) {
	// It would be taken for a random port on every interface.
	if address == "" {
		return nil, errors.New("give an address as HOST:PORT")
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if !resolved.IP.IsLoopback() && !d.locked() && !d.Open {
		return nil, fmt.Errorf("%s is not a loopback address, so it needs --%s-token-file or --%[2]s-client-ca; or let anyone in with --open %[2]s", address, d.Name)
	}
	return net.Listen("tcp", resolved.String())
}

// TLS is a door's configuration, or nil for plain text.
func (r Rules) TLS(d Door) *tls.Config {
	if r.CertFile == "" {
		return nil
	}
	config := &tls.Config{GetCertificate: r.certificate, ClientCAs: d.ClientCAs}
	if d.ClientCAs != nil {
		// Probes and holders of a token have none. The handlers turn the rest away.
		config.ClientAuth = tls.VerifyClientCertIfGiven
	}
	return config
}

func (r Rules) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(r.CertFile, r.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert %s with --tls-key %s: %w", r.CertFile, r.KeyFile, err)
	}
	return &pair, nil
}
