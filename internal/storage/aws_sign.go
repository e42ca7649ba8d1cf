package storage

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"time"

	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// SignAWS signs a request to another AWS service with the credentials used for S3. No region means the configured one.
func (c *Client) SignAWS(ctx context.Context, request *http.Request, body []byte, service, region string) error {
	link, err := c.s3.connect(ctx)
	if err != nil {
		return err
	}
	client := link.client
	if isAnonymous(client) {
		return errNoCredentials
	}
	keys, err := client.Options().Credentials.Retrieve(ctx)
	if err != nil {
		return err
	}
	sum := sha256.Sum256(body)
	digest := hex.EncodeToString(sum[:])
	request.Header.Set("X-Amz-Content-Sha256", digest)
	return signer.NewSigner().SignHTTP(ctx, keys, request, digest, service, cmp.Or(region, client.Options().Region), time.Now())
}
