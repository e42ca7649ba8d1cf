package storage

import (
	"cmp"
	"context"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/lakectl/lakectl/internal/problem"
)

// S3Access is what another S3 client needs to reach the same store as this one.
type S3Access struct {
	KeyID, Secret, SessionToken string // all "" for unsigned requests
	Region                      string
	Endpoint                    string // host:port without a scheme; "" for AWS itself
	PathStyle, UseSSL           bool
	CABundle                    string    // a file of certificate authorities to trust, or ""
	Expires                     time.Time // zero for credentials that last
}

// S3Access resolves credentials, region and endpoint by the AWS SDK's usual chain.
func (c *Client) S3Access(ctx context.Context) (S3Access, error) { return c.s3.access(ctx) }

func (s *s3Store) access(ctx context.Context) (S3Access, error) {
	link, err := s.connect(ctx)
	if err != nil {
		return S3Access{}, err
	}
	options := link.client.Options()
	access := S3Access{Region: options.Region, PathStyle: options.UsePathStyle, UseSSL: true, CABundle: link.caBundle}
	if !isAnonymous(link.client) {
		keys, err := options.Credentials.Retrieve(ctx)
		if err != nil {
			return S3Access{}, err
		}
		access.KeyID, access.Secret, access.SessionToken = keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken
		if keys.CanExpire {
			access.Expires = keys.Expires
		}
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
	limits limits
	dial   func(context.Context, limits) (*s3Link, error)

	mu   sync.Mutex
	link *s3Link
}

// s3Link is a store's configuration, once it has been read.
type s3Link struct {
	client   *s3.Client
	caBundle string
	// elsewhere has a client for each bucket that has turned out to lie in another region.
	elsewhere sync.Map
	// present has the buckets that are known not to be missing.
	present sync.Map
}

func (l *s3Link) clientFor(bucket string) *s3.Client {
	if client, ok := l.elsewhere.Load(bucket); ok {
		return client.(*s3.Client)
	}
	return l.client
}

// dialect is how messages call a store and its settings.
type dialect struct{ name, endpoint, keys string }

func newS3(l limits) *s3Store {
	names := dialect{name: "S3", endpoint: "AWS_ENDPOINT_URL", keys: "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or AWS_PROFILE"}
	return &s3Store{limits: l, dial: dialS3, dialect: names}
}

func (s *s3Store) connect(ctx context.Context) (_ *s3Link, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link == nil {
		s.link, err = s.dial(ctx, s.limits)
	}
	return s.link, err
}

func dialS3(ctx context.Context, l limits) (*s3Link, error) {
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(l.tune)), config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = max(o.ExpiryWindow, renewAhead) }))
	if err != nil { // not wrapped, or a file that is missing here would pass for an absent object
		return nil, problem.New("cannot load the AWS configuration: %v", err).Hint("check AWS_PROFILE, AWS_CA_BUNDLE and ~/.aws/config")
	}
	if cfg.Credentials, err = chooseCredentials(ctx, cfg.Credentials); err != nil {
		return nil, err
	}
	link := &s3Link{client: s3.NewFromConfig(cfg, tuneS3), caBundle: caBundle(cfg)}
	if endpoint := link.client.Options().BaseEndpoint; endpoint != nil {
		if _, err := parseEndpoint(*endpoint); err != nil {
			return nil, err
		}
	}
	return link, nil
}

func caBundle(cfg aws.Config) (path string) {
	for _, source := range cfg.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			path = cmp.Or(path, source.CustomCABundle)
		case config.SharedConfig:
			path = cmp.Or(path, source.CustomCABundle)
		}
	}
	return path
}

func tuneS3(o *s3.Options) {
	o.Region = cmp.Or(o.Region, "us-east-1")
	o.UsePathStyle = o.BaseEndpoint != nil
	// Many compatible stores reject the newer checksum trailers. Uploads carry a Content-MD5 instead.
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0
}

func parseEndpoint(text string) (*url.URL, error) {
	endpoint, err := url.Parse(text)
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, problem.New("the S3 endpoint is not an http:// or https:// URL").
			Hint("set AWS_ENDPOINT_URL to an address such as http://localhost:9000")
	}
	return endpoint, nil
}
