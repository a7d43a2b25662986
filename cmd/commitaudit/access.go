package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/commitaudit/commitaudit/internal/guard"
	"github.com/commitaudit/commitaudit/internal/secrets"
)

// accessFlags has no flag for a token itself, which would show in the process list.
type accessFlags struct {
	IngestTokenFile string   `placeholder:"FILE" help:"Tokens that may send spans, one a line. Or set COMMITAUDIT_INGEST_TOKEN."`
	ReadTokenFile   string   `placeholder:"FILE" help:"Tokens that may read the page, the API and /metrics. Or set COMMITAUDIT_READ_TOKEN."`
	TLSCert         string   `name:"tls-cert" placeholder:"FILE" help:"PEM certificate chain, which turns TLS on for every listener."`
	TLSKey          string   `name:"tls-key" placeholder:"FILE" help:"Its PEM key."`
	IngestClientCA  string   `name:"ingest-client-ca" placeholder:"FILE" help:"PEM authorities whose client certificates may send spans."`
	ReadClientCA    string   `name:"read-client-ca" placeholder:"FILE" help:"PEM authorities whose client certificates may read."`
	Open            []string `enum:"ingest,read" help:"Let anyone in, also on addresses other than loopback: ${enum}."`
	AllowHost       []string `placeholder:"NAME" help:"Host names under which the page answers without a credential, beside localhost and IP addresses."`
}

func (f accessFlags) rules() (guard.Rules, error) {
	ingest, ingestErr := f.door("ingest", f.IngestTokenFile, f.IngestClientCA)
	read, readErr := f.door("read", f.ReadTokenFile, f.ReadClientCA)
	rules := guard.Rules{Ingest: ingest, Read: read, CertFile: f.TLSCert, KeyFile: f.TLSKey, Hosts: f.AllowHost}
	if err := errors.Join(ingestErr, readErr); err != nil {
		return rules, err
	}
	return rules, rules.Validate()
}

func (f accessFlags) door(name, tokenFile, caFile string) (door guard.Door, err error) {
	door = guard.Door{Name: name, Open: slices.Contains(f.Open, name)}
	if door.ClientCAs, err = secrets.ReadCAs(caFile); err != nil {
		return door, fmt.Errorf("--%s-client-ca: %w", name, err)
	}
	source := variablePrefix + "_" + strings.ToUpper(name) + "_TOKEN"
	text := []byte(os.Getenv(source))
	if tokenFile != "" {
		source = "--" + name + "-token-file"
		if text, err = os.ReadFile(tokenFile); err == nil {
			text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
		}
	} else if len(text) == 0 {
		return door, nil
	}
	if err == nil {
		door.Tokens, err = guard.ParseTokens(string(text))
	}
	if err != nil {
		return door, fmt.Errorf("%s: %w", source, err)
	}
	return door, nil
}
