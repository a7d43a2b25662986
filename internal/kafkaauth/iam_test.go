package kafkaauth

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/commitaudit/commitaudit/test/must"
)

// iamKafka signs each login again with the SDK's signer, which shares no code with franz-go's.
func iamKafka(t *testing.T, server identity, keys aws.Credentials) *kfake.Cluster {
	kafka := newKafka(t, kfake.TLS(server.serving()))
	judgeLogins(kafka, "AWS_MSK_IAM", func(sent []byte) ([]byte, error) {
		var login map[string]string
		if err := json.Unmarshal(sent, &login); err != nil {
			return nil, err
		}
		unsigned := must.Get(http.NewRequest(http.MethodGet, "https://127.0.0.1/?Action=kafka-cluster:Connect&X-Amz-Expires=900", nil))
		signed, _, err := v4.NewSigner().PresignHTTP(t.Context(), keys, unsigned, fmt.Sprintf("%x", sha256.Sum256(nil)),
			"kafka-cluster", "eu-west-1", must.Get(time.Parse("20060102T150405Z", login["x-amz-date"])))
		if err != nil {
			return nil, err
		}
		for key, values := range must.Get(unsigned.URL.Parse(signed)).Query() {
			if login[strings.ToLower(key)] != values[0] {
				return nil, fmt.Errorf("wrong %s", key)
			}
		}
		return []byte(`{"version":"2020_10_22"}`), nil
	})
	return kafka
}

func TestIAM(t *testing.T) {
	keys := aws.Credentials{AccessKeyID: "AKIDEXAMPLE", SecretAccessKey: secretMark + "/key", SessionToken: secretMark + "+token="}
	server := newIdentity(t)
	kafka := iamKafka(t, server, keys)
	t.Setenv("AWS_REGION", "eu-west-1")
	t.Setenv("AWS_ACCESS_KEY_ID", keys.AccessKeyID)
	t.Setenv("AWS_SECRET_ACCESS_KEY", keys.SecretAccessKey)
	t.Setenv("AWS_SESSION_TOKEN", keys.SessionToken)
	connect(t, kafka, must.Get(Options(server.trusted(), &SASL{Mechanism: MSKIAM})), "")
	// Only a client that speaks TLS unasked gets as far as the certificate.
	connect(t, kafka, must.Get(Options(nil, &SASL{Mechanism: MSKIAM})), "failed to verify certificate")

	t.Setenv("AWS_SECRET_ACCESS_KEY", secretMark+"-wrong")
	connect(t, kafka, must.Get(Options(server.trusted(), &SASL{Mechanism: MSKIAM})), "wrong X-Amz-Signature")

	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file(t, fmt.Sprintf("[audit]\naws_access_key_id=%s\naws_secret_access_key=%s\naws_session_token=%s\n",
		keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken)))
	connect(t, kafka, must.Get(Options(server.trusted(), &SASL{Mechanism: MSKIAM, Profile: "audit"})), "")
	_, err := Options(nil, &SASL{Mechanism: MSKIAM, Profile: "absent"})
	expect(t, err, "profile, absent")
}
