package kafkaauth

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/commitaudit/commitaudit/internal/secrets"
)

// The mechanisms, by Kafka's names for them.
const (
	Plain       = "PLAIN"
	Scram256    = "SCRAM-SHA-256"
	Scram512    = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"
	MSKIAM      = "AWS_MSK_IAM"
)

// Mechanisms lists the values of SASL.Mechanism.
var Mechanisms = []string{Plain, Scram256, Scram512, OAuthBearer, MSKIAM}

// SASL says how to log in. Secrets are read again for each login, so they can be rotated.
type SASL struct {
	Mechanism string

	// Username and Password are for PLAIN and SCRAM.
	Username string
	Password secrets.Secret

	// OAUTHBEARER takes its token from TokenFile, or from TokenURL by the client-credentials flow.
	TokenFile    string
	TokenURL     string
	ClientID     string
	ClientSecret secrets.Secret
	Scopes       []string
	// Extensions go to the broker with the token.
	Extensions map[string]string

	// Profile picks a profile of the shared AWS files for AWS_MSK_IAM.
	Profile string
}

// Validate reads no file and no variable.
func (s *SASL) Validate() error {
	if !slices.Contains(Mechanisms, s.Mechanism) {
		return fmt.Errorf("mechanism must be one of %v", Mechanisms)
	}
	bearer, iam := s.Mechanism == OAuthBearer, s.Mechanism == MSKIAM
	for _, keys := range []struct {
		names       string
		given, fits bool
	}{
		{"username or password", s.Username != "" || s.Password.Given(), !bearer && !iam},
		{"token, client, scopes or extensions", s.TokenFile != "" || s.clientGiven() || len(s.Extensions) > 0, bearer},
		{"profile", s.Profile != "", iam},
	} {
		if keys.given && !keys.fits {
			return fmt.Errorf("%s takes no %s", s.Mechanism, keys.names)
		}
	}
	switch {
	case iam:
		return nil
	case bearer:
		return s.validateBearer()
	case s.Username == "":
		return errors.New("username is missing")
	default:
		return s.Password.Validate("password")
	}
}

func (s *SASL) mechanism() (sasl.Mechanism, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	switch s.Mechanism {
	case OAuthBearer:
		return s.bearer()
	case MSKIAM:
		return s.iam()
	default:
		return s.byPassword()
	}
}

func (s *SASL) byPassword() (sasl.Mechanism, error) {
	if _, err := s.Password.Read("password"); err != nil {
		return nil, err
	}
	if s.Mechanism == Plain {
		return plain.Plain(func(context.Context) (plain.Auth, error) {
			password, err := s.Password.Read("password")
			return plain.Auth{User: s.Username, Pass: password}, err
		}), nil
	}
	hashed := scram.Sha256
	if s.Mechanism == Scram512 {
		hashed = scram.Sha512
	}
	return hashed(func(context.Context) (scram.Auth, error) {
		password, err := s.Password.Read("password")
		return scram.Auth{User: s.Username, Pass: password}, err
	}), nil
}
