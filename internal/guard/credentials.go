package guard

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

// minToken keeps a token from being guessed.
const minToken = 16

var tokenText = regexp.MustCompile(`^[!-~]+$`)

// ParseTokens takes one token a line, so that an old and a new one can overlap. Its errors quote none.
func ParseTokens(text string) (tokens []string, err error) {
	for i, line := range strings.Split(text, "\n") {
		switch token := strings.TrimSpace(line); {
		case token == "":
		case !tokenText.MatchString(token) || len(token) < minToken:
			return nil, fmt.Errorf("line %d: a token is %d or more ASCII characters with no spaces, such as the output of `openssl rand -hex 32`", i+1, minToken)
		default:
			tokens = append(tokens, token)
		}
	}
	if len(tokens) == 0 {
		return nil, errors.New("it holds no token")
	}
	return tokens, nil
}

// admits checks an Authorization header and a connection. A browser sends the token as the password of any user.
func (d Door) admits(authorization string, connection *tls.ConnectionState) bool {
	if !d.locked() || (d.ClientCAs != nil && connection != nil && len(connection.VerifiedChains) > 0) {
		return true
	}
	scheme, offered, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		_, offered, _ = (&http.Request{Header: http.Header{"Authorization": {authorization}}}).BasicAuth()
	}
	// Digests have one length, so the comparison does not tell the token's.
	digest, matches := sha256.Sum256([]byte(offered)), 0
	for _, token := range d.Tokens {
		want := sha256.Sum256([]byte(token))
		matches |= subtle.ConstantTimeCompare(digest[:], want[:])
	}
	return matches == 1
}

func (d Door) demand() string {
	if len(d.Tokens) == 0 {
		return "this needs a client certificate that the " + d.Name + " CA has signed"
	}
	return "this needs the " + d.Name + " token, as the header \"Authorization: Bearer TOKEN\""
}
