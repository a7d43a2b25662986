package kafkaauth

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/commitaudit/commitaudit/internal/secrets"
)

const tokenTimeout = 15 * time.Second

func (s *SASL) clientGiven() bool {
	return s.TokenURL != "" || s.ClientID != "" || s.ClientSecret.Given() || len(s.Scopes) > 0
}

func (s *SASL) validateBearer() error {
	if (s.TokenFile != "") == s.clientGiven() {
		return errors.New("give either token-file, or token-url with client-id and a client secret")
	}
	if s.TokenFile != "" {
		return nil
	}
	if u, err := url.Parse(s.TokenURL); err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		return errors.New("token-url must be an https or http URL without a user or password")
	}
	if s.ClientID == "" {
		return errors.New("client-id is missing")
	}
	return s.ClientSecret.Validate("client-secret")
}

func (s *SASL) bearer() (sasl.Mechanism, error) {
	name, secret := "token", secrets.Secret{File: s.TokenFile}
	token := func(context.Context) (string, error) { return secret.Read(name) }
	if s.TokenFile == "" {
		name, secret, token = "client-secret", s.ClientSecret, (&issuer{settings: s}).token
	}
	if _, err := secret.Read(name); err != nil {
		return nil, err
	}
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		bearer, err := token(ctx)
		return oauth.Auth{Token: strings.TrimSpace(bearer), Extensions: s.Extensions}, err
	}), nil
}

// issuer shares one token among all connections, until it is about to expire.
type issuer struct {
	settings *SASL
	mu       sync.Mutex
	last     *oauth2.Token
}

func (i *issuer) token(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	i.mu.Lock()
	defer i.mu.Unlock()
	// A token that states no lifetime still has one.
	if i.last.Valid() && !i.last.Expiry.IsZero() {
		return i.last.AccessToken, nil
	}
	s := i.settings
	secret, err := s.ClientSecret.Read("client-secret")
	if err != nil {
		return "", err
	}
	flow := clientcredentials.Config{TokenURL: s.TokenURL, ClientID: s.ClientID, ClientSecret: secret, Scopes: s.Scopes}
	i.last, err = flow.Token(ctx)
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The rest of the answer may quote the request, secret included.
		return "", fmt.Errorf("token-url refused client %q: %s", s.ClientID, strings.TrimSpace(refusal.Response.Status+" "+refusal.ErrorCode))
	}
	if err != nil {
		return "", fmt.Errorf("token-url: %w", err)
	}
	return i.last.AccessToken, nil
}
