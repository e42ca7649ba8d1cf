package laketest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/lakectl/lakectl/internal/laketest/tool"
)

// The S3 server's one account. The secret must be in no output.
const (
	S3KeyID  = "laketest"
	S3Secret = "s3-s3cret-key"
)

const (
	bucket = "lakes"
	region = "us-east-1"
)

var seaweed = service{tool: tool.SeaweedFS, start: startSeaweed}

// S3 returns a new and empty prefix, as s3://bucket/name/. From the first call
// on, the AWS_* variables of the whole process name its server.
func S3(t testing.TB) string {
	t.Helper()
	if os.Getenv(sharedS3Variable) == "" {
		seaweed.get(t)
	}
	check(t, useS3())
	return fmt.Sprintf("s3://%s/test%d-%d/", bucket, os.Getpid(), serial.Add(1))
}

const sharedS3Variable = "LAKETEST_S3_ENDPOINT"

// ShareS3 starts one S3 server for all the test processes that this one starts
// before it calls stop. SeaweedFS 4.18 stalls writes in its first 15 seconds,
// and this way they wait for that once.
func ShareS3() (stop func(), err error) {
	seaweed.ensure()
	if seaweed.missing != nil || seaweed.failure != nil {
		return stopServers, seaweed.failure
	}
	return stopServers, os.Setenv(sharedS3Variable, "http://"+seaweed.server.address())
}

var useS3 = sync.OnceValue(func() error {
	endpoint := os.Getenv(sharedS3Variable)
	if endpoint == "" {
		endpoint = "http://" + seaweed.server.address()
	}
	setenv(map[string]string{
		"AWS_ENDPOINT_URL":      endpoint,
		"AWS_ACCESS_KEY_ID":     S3KeyID,
		"AWS_SECRET_ACCESS_KEY": S3Secret,
		"AWS_REGION":            region,
	})
	// The stall begins after the first write, which was the test for readiness.
	return waitUntil(func() error { return makeBucket(endpoint) })
})

func startSeaweed(s *server) error {
	identities := filepath.Join(s.dir, "identities.json")
	err := os.WriteFile(identities, fmt.Appendf(nil, `{"identities": [{"name": "tests",
		"credentials": [{"accessKey": %q, "secretKey": %q}],
		"actions": ["Admin", "Read", "Write", "List", "Tagging"]}]}`, S3KeyID, S3Secret), 0o600)
	if err != nil {
		return err
	}
	endpoint := "http://" + s.address()
	args := []string{
		"server", "-dir=" + s.dir, "-ip=" + loopback, "-ip.bind=" + loopback, "-master.telemetry=false",
		"-s3", "-s3.config=" + identities, "-s3.port.iceberg=0",
		"-s3.localSocket=" + filepath.Join(s.dir, "s3.sock"), "-filer.localSocket=" + filepath.Join(s.dir, "filer.sock"),
		"-volume.max=200", "-volume.minFreeSpace=0", "-master.volumeSizeLimitMB=256",
	}
	// On its default gRPC port the master redirects its clients to itself, and a race then keeps a whole core busy.
	for part, port := range map[string]int{"s3": s.port, "master": FreePort(), "volume": FreePort(), "filer": FreePort()} {
		grpc := FreePort()
		args = append(args, fmt.Sprintf("-%s.port=%d", part, port), fmt.Sprintf("-%s.port.grpc=%d", part, grpc))
		s.litter = append(s.litter, fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, grpc))
	}
	return s.launch("KILL", func() error { return makeBucket(endpoint) }, s.program, args...)
}

// VersionedBucket returns a new bucket that keeps what is deleted, as s3://bucket/.
func VersionedBucket(t testing.TB) string {
	t.Helper()
	S3(t)
	name, client := fmt.Sprintf("versioned%d-%d", os.Getpid(), serial.Add(1)), s3Client(os.Getenv("AWS_ENDPOINT_URL"))
	_, err := client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &name})
	check(t, err)
	enabled := &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled}
	_, err = client.PutBucketVersioning(t.Context(), &s3.PutBucketVersioningInput{Bucket: &name, VersioningConfiguration: enabled})
	check(t, err)
	return "s3://" + name + "/"
}

func s3Client(endpoint string) *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &endpoint, Region: region, UsePathStyle: true, RetryMaxAttempts: 1,
		Credentials: credentials.NewStaticCredentialsProvider(S3KeyID, S3Secret, ""),
	})
}

// makeBucket also stores an object, since the server accepts requests before it has anywhere to put one.
func makeBucket(endpoint string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	client := s3Client(endpoint)
	_, _ = client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: aws.String(bucket)})
	probe := &s3.PutObjectInput{Bucket: aws.String(bucket), Key: aws.String("ready"), Body: strings.NewReader("ready")}
	_, err := client.PutObject(ctx, probe)
	return err
}
