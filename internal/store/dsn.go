package store

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/commitaudit/commitaudit/internal/secrets"
)

// additions are the parameters of a DSN that the driver does not know.
type additions struct {
	cluster  string
	password secrets.Secret
	tls      secrets.TLS
}

// splitDSN leaves the rest as it was written, for the driver.
func splitDSN(dsn string) (rest string, own additions, err error) {
	targets := map[string]*string{
		"cluster": &own.cluster, "password-file": &own.password.File, "password-env": &own.password.Env,
		"ca-file": &own.tls.CAFile, "cert-file": &own.tls.CertFile, "key-file": &own.tls.KeyFile,
	}
	address, query, _ := strings.Cut(dsn, "?")
	var others []string
	for parameter := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(parameter, "=")
		if target := targets[strings.ReplaceAll(name, "_", "-")]; target == nil {
			others = append(others, parameter)
		} else if *target, err = url.PathUnescape(value); err != nil || value == "" {
			return "", own, fmt.Errorf("%s is empty, or badly percent-encoded", name)
		}
	}
	// Whoever names a certificate wants TLS. The driver reads the first value of a parameter.
	if own.tls != (secrets.TLS{}) {
		others = append([]string{"secure=true"}, others...)
	}
	return address + "?" + strings.Join(others, "&"), own, nil
}

func parseDSN(dsn string) (*clickhouse.Options, error) {
	rest, own, err := splitDSN(dsn)
	var options *clickhouse.Options
	if err == nil {
		options, err = clickhouse.ParseDSN(rest)
	}
	// A URL error repeats the DSN. A stray / ? or # makes the password read as an address, which later errors would show.
	if _, badURL := errors.AsType[*url.Error](err); badURL || (err == nil && options.Auth.Username+options.Auth.Password == "" && strings.Contains(rest, "@")) {
		err = errors.New("it is not a URL such as clickhouse://user:password@host:9000/database, with punctuation in the password percent-encoded")
	}
	if err == nil {
		err = own.apply(options)
	}
	if err != nil {
		return nil, fmt.Errorf("bad ClickHouse DSN: %w", err)
	}
	options.Auth.Database = cmp.Or(options.Auth.Database, "default")
	return options, nil
}

func (own additions) apply(options *clickhouse.Options) (err error) {
	if own.password != (secrets.Secret{}) {
		if options.Auth.Password != "" || own.password.Validate("password") != nil {
			return errors.New("give only one of a password, password-file and password-env")
		}
		if options.Auth.Password, err = own.password.Value("password"); err != nil {
			return err
		}
	}
	if own.tls == (secrets.TLS{}) {
		return nil
	}
	files, err := own.tls.Config()
	if err == nil {
		options.TLS.RootCAs, options.TLS.GetClientCertificate = files.RootCAs, files.GetClientCertificate
	}
	return err
}
