package kafkaauth

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
)

// iam signs each login with the SDK's default credential chain, which caches and renews its keys.
func (s *SASL) iam() (sasl.Mechanism, error) {
	settings, err := config.LoadDefaultConfig(context.Background(), config.WithSharedConfigProfile(s.Profile))
	if err != nil {
		return nil, fmt.Errorf("AWS configuration: %w", err)
	}
	return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		keys, err := settings.Credentials.Retrieve(ctx)
		if err != nil {
			return aws.Auth{}, fmt.Errorf("AWS credentials: %w", err)
		}
		return aws.Auth{AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken}, nil
	}), nil
}
