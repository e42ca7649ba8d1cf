package storage

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
)

// renewAhead is how long before they lapse credentials are replaced.
const renewAhead = time.Minute

// errNoCredentials has no cause. The chain's own error can quote a credential process's
// output, and a file or an address that it did not find would pass for an absent object.
var errNoCredentials = failure.WithReason(failure.BadCredentials, problem.New("found no usable S3 credentials").
	Hint("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; renew an expired login with 'aws sso login'"))

// chooseCredentials returns nil for unsigned requests, with which a public bucket can be read. That is
// only where nothing is configured, so that the chain has come to its last resort, the machine's role.
func chooseCredentials(ctx context.Context, chain aws.CredentialsProvider) (aws.CredentialsProvider, error) {
	provider := aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		keys, err := chain.Retrieve(ctx)
		if err != nil {
			return keys, cmp.Or(ctx.Err(), errNoCredentials)
		}
		return keys, nil
	})
	_, err := provider.Retrieve(ctx)
	if errors.Is(err, errNoCredentials) && aws.IsCredentialsProvider(chain, (*ec2rolecreds.Provider)(nil)) {
		return nil, nil
	}
	return provider, err
}

func isAnonymous(client *s3.Client) bool { return client.Options().Credentials == nil }
