package storage

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/lakectl/lakectl/internal/problem"
)

// connections is how many idle connections are kept to one host.
const connections = 64

// S3Access is what another S3 client needs to reach the same store as this one.
type S3Access struct {
	KeyID, Secret, SessionToken string
	Region                      string
	Endpoint                    string // host:port without a scheme; "" for AWS itself
	PathStyle, UseSSL           bool
	Expires                     time.Time // zero for credentials that last
}

// S3Access resolves credentials, region and endpoint by the AWS SDK's usual chain.
func (c *Client) S3Access(ctx context.Context) (S3Access, error) { return c.s3.access(ctx) }

func (s *s3Store) access(ctx context.Context) (S3Access, error) {
	client, err := s.connect(ctx)
	if err != nil {
		return S3Access{}, err
	}
	options := client.Options()
	keys, err := credentials(ctx, options.Credentials)
	if err != nil {
		return S3Access{}, err
	}
	access := S3Access{
		KeyID: keys.AccessKeyID, Secret: keys.SecretAccessKey, SessionToken: keys.SessionToken,
		Region: options.Region, PathStyle: options.UsePathStyle, UseSSL: true,
	}
	if keys.CanExpire {
		access.Expires = keys.Expires
	}
	if options.BaseEndpoint != nil {
		endpoint, err := parseEndpoint(*options.BaseEndpoint)
		if err != nil {
			return S3Access{}, err
		}
		access.Endpoint = endpoint.Host + strings.TrimSuffix(endpoint.Path, "/")
		access.UseSSL = endpoint.Scheme == "https"
	}
	return access, nil
}

// s3Store is the backend for S3 and the stores that speak its protocol.
type s3Store struct {
	dialect
	dial func(context.Context) (*s3.Client, error)

	mu     sync.Mutex
	client *s3.Client
}

// dialect is how messages call a store and its settings.
type dialect struct{ name, endpoint, keys string }

func newS3() *s3Store {
	return &s3Store{dial: dialS3, dialect: dialect{"S3", "AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or AWS_PROFILE"}}
}

func (s *s3Store) connect(ctx context.Context) (_ *s3.Client, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil {
		s.client, err = s.dial(ctx)
	}
	return s.client, err
}

func newTransport() *awshttp.BuildableClient {
	return awshttp.NewBuildableClient().
		WithDialerOptions(func(d *net.Dialer) { d.Timeout = dialTimeout }).
		WithTransportOptions(func(t *http.Transport) {
			t.MaxIdleConnsPerHost, t.ResponseHeaderTimeout = connections, responseTimeout
		})
}

func dialS3(ctx context.Context) (*s3.Client, error) {
	cfg, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(newTransport()), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, problem.New("cannot load the AWS configuration: %v", err).Because(err).
			Hint("check AWS_PROFILE and ~/.aws/config")
	}
	if _, err := credentials(ctx, cfg.Credentials); err != nil {
		return nil, err
	}
	client := s3.NewFromConfig(cfg, tuneS3)
	if endpoint := client.Options().BaseEndpoint; endpoint != nil {
		if _, err := parseEndpoint(*endpoint); err != nil {
			return nil, err
		}
	}
	return client, nil
}

func tuneS3(o *s3.Options) {
	o.Region = cmp.Or(o.Region, "us-east-1")
	o.UsePathStyle = o.BaseEndpoint != nil
	// Many compatible stores reject the newer checksum trailers.
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
		r.MaxAttempts, r.RateLimiter = attempts, ratelimit.None
		r.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return backoff(attempt), nil })
	})
}

func parseEndpoint(text string) (*url.URL, error) {
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, problem.New("the S3 endpoint is not an http:// or https:// URL").
			Hint("set AWS_ENDPOINT_URL to an address such as http://localhost:9000")
	}
	return endpoint, nil
}

// credentials hides the chain's own error, which can quote a credential process's output.
func credentials(ctx context.Context, provider aws.CredentialsProvider) (aws.Credentials, error) {
	keys, err := provider.Retrieve(ctx)
	if ctx.Err() != nil {
		return keys, ctx.Err()
	} else if err != nil {
		return keys, problem.New("found no usable S3 credentials").Because(err).
			Hint("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; renew an expired login with 'aws sso login'")
	}
	return keys, nil
}
