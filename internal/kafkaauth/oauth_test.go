package kafkaauth

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/commitaudit/commitaudit/internal/secrets"
	"github.com/commitaudit/commitaudit/test/must"
)

// bearerKafka accepts the RFC 7628 message that holds these pairs.
func bearerKafka(t *testing.T, pairs func() string) *kfake.Cluster {
	kafka := newKafka(t)
	judgeLogins(kafka, "OAUTHBEARER", func(sent []byte) ([]byte, error) {
		if string(sent) != "n,,\x01"+pairs()+"\x01\x01" {
			return nil, errors.New("invalid_token")
		}
		return nil, nil
	})
	return kafka
}

func TestTokenFileIsReadForEachLogin(t *testing.T) {
	kafka := bearerKafka(t, func() string { return "auth=Bearer " + secretMark + "-new\x01logicalCluster=lkc-1" })
	path := file(t, secretMark+"-old\n")
	options := must.Get(Options(nil, &SASL{Mechanism: OAuthBearer, TokenFile: path, Extensions: map[string]string{"logicalCluster": "lkc-1"}}))
	connect(t, kafka, options, "invalid_token")
	write(t, path, secretMark+"-new \n")
	connect(t, kafka, options, "")
}

func TestClientCredentials(t *testing.T) {
	for lifetime, wantIssued := range map[string]int32{`,"expires_in":3600`: 1, `,"expires_in":1`: 2, "": 2} {
		var issued atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			id, secret, _ := r.BasicAuth()
			if id != "audit" || secret != secretMark || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "kafka read" {
				w.WriteHeader(http.StatusUnauthorized)
				fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, secret+r.FormValue("client_secret"))
				return
			}
			fmt.Fprintf(w, `{"access_token":"%s-%d","token_type":"bearer"%s}`, secretMark, issued.Add(1), lifetime)
		}))
		t.Cleanup(server.Close)
		kafka := bearerKafka(t, func() string { return fmt.Sprintf("auth=Bearer %s-%d", secretMark, issued.Load()) })
		path := file(t, secretMark+"-wrong")
		options := must.Get(Options(nil, &SASL{
			Mechanism: OAuthBearer, TokenURL: server.URL, ClientID: "audit", ClientSecret: secrets.Secret{File: path}, Scopes: []string{"kafka", "read"},
		}))
		connect(t, kafka, options, `token-url refused client "audit": 401 Unauthorized invalid_client`)
		write(t, path, secretMark)
		connect(t, kafka, options, "")
		connect(t, kafka, options, "")
		assert.Equal(t, wantIssued, issued.Load(), "tokens for two logins, with the lifetime %q", lifetime)
	}
}
