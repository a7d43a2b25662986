// Package kafkaauth turns TLS and SASL settings into franz-go options. Settings
// say where a secret is kept and never hold one, so they are safe to print.
package kafkaauth

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitaudit/commitaudit/internal/secrets"
)

// Options reads every file and variable once, so that a missing one shows at
// the start. It does not connect. Nil means no encryption, or no login.
func Options(encryption *secrets.TLS, login *SASL) ([]kgo.Opt, error) {
	var options []kgo.Opt
	if login != nil {
		mechanism, err := login.mechanism()
		if err != nil {
			return nil, fmt.Errorf("sasl: %w", err)
		}
		options = append(options, kgo.SASL(mechanism))
		// MSK offers IAM only over TLS, and whoever reads a signed login can reuse it.
		if login.Mechanism == MSKIAM && encryption == nil {
			encryption = &secrets.TLS{}
		}
	}
	if encryption != nil {
		config, err := encryption.Config()
		if err != nil {
			return nil, fmt.Errorf("tls: %w", err)
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	return options, nil
}
