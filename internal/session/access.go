package session

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/storage"
)

// renewalPeriod is how often credentials that lapse are asked for again. The SDK answers from its cache until they are about to.
const renewalPeriod = 15 * time.Second

// httpRetries has DuckDB try a request for 15 seconds and not for one, so that it outlasts throttling.
// It cannot tell that from a dead endpoint.
const httpRetries = "SET GLOBAL http_retries = 6; SET GLOBAL http_retry_wait_ms = 500; SET GLOBAL http_retry_backoff = 2"

// Access hands an engine the extensions and credentials that remote paths need, and keeps the credentials fresh.
type Access struct {
	engine  *engine.Engine
	storage *storage.Client
	granted map[string]bool // by scheme
	stop    func()
	renewal sync.WaitGroup
}

// NewAccess returns an Access that has granted nothing yet.
func NewAccess(e *engine.Engine, store *storage.Client) *Access {
	return &Access{engine: e, storage: store, granted: map[string]bool{}, stop: func() {}}
}

// Close stops renewing credentials.
func (a *Access) Close() {
	a.stop()
	a.renewal.Wait()
}

// Reach lets the engine read and write the paths.
func (a *Access) Reach(ctx context.Context, paths ...string) error {
	for _, path := range paths {
		if scheme := storage.Scheme(path); scheme != "" && !a.granted[scheme] {
			if err := a.grant(ctx, scheme); err != nil {
				return err
			}
			a.granted[scheme] = true
		}
	}
	return nil
}

// Extension names the DuckDB extension that reads a scheme.
func Extension(scheme string) string {
	if scheme == "az" {
		return "azure"
	}
	return "httpfs"
}

func (a *Access) grant(ctx context.Context, scheme string) error {
	if err := a.engine.Load(ctx, Extension(scheme)); err != nil {
		return err
	}
	if Extension(scheme) == "httpfs" {
		if err := a.engine.Exec(ctx, httpRetries); err != nil {
			return err
		}
	}
	switch scheme {
	case "s3":
		return a.grantS3(ctx)
	case "gs":
		access, err := a.storage.GCSAccess(ctx)
		if err != nil {
			return err
		}
		secret := s3Secret(access)
		secret.Name, secret.Type = "lakectl_gcs", "gcs"
		secret.Plain = append(secret.Plain, [2]string{"SESSION_TOKEN", ""}) // or it would get S3's from the settings
		return a.engine.SetSecret(ctx, secret)
	case "az":
		connection, err := storage.AzureAccess()
		if err != nil {
			return err
		}
		hidden := [][2]string{{"CONNECTION_STRING", connection}}
		return a.engine.SetSecret(ctx, engine.Secret{Name: "lakectl_azure", Type: "azure", Hidden: hidden})
	}
	return nil
}

func (a *Access) grantS3(ctx context.Context) error {
	access, err := a.storage.S3Access(ctx)
	if err != nil {
		return err
	}
	if access.CABundle != "" {
		if err := a.trust(ctx, access.CABundle); err != nil {
			return err
		}
	}
	secret := s3Secret(access)
	if access.Expires.IsZero() {
		return a.engine.SetSecret(ctx, secret)
	}
	// A transaction keeps the secret that it began with.
	// What that lacks is read from the settings, afresh for each file and after a refusal.
	secret.Hidden = nil
	if err := errors.Join(a.engine.SetSecret(ctx, secret), a.setS3Keys(ctx, access)); err != nil {
		return err
	}
	lifetime, stop := context.WithCancel(context.WithoutCancel(ctx))
	a.stop = stop
	a.renewal.Go(func() { a.renewS3(lifetime, access) })
	return nil
}

func (a *Access) setS3Keys(ctx context.Context, access storage.S3Access) error {
	var statements []string
	for _, setting := range [][2]string{
		{"s3_access_key_id", access.KeyID},
		{"s3_secret_access_key", access.Secret},
		{"s3_session_token", access.SessionToken},
	} {
		a.engine.MaskSecret(setting[1])
		statements = append(statements, "SET GLOBAL "+setting[0]+" = "+engine.Literal(setting[1]))
	}
	return a.engine.Exec(ctx, strings.Join(statements, "; "))
}

func (a *Access) renewS3(ctx context.Context, current storage.S3Access) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(renewalPeriod, max(time.Until(current.Expires), 500*time.Millisecond))):
		}
		// A failure is tried again, and shows as the store's refusal if it lasts.
		fresh, err := a.storage.S3Access(ctx)
		if err == nil && fresh != current && a.setS3Keys(ctx, fresh) == nil {
			current = fresh
		}
	}
}

func s3Secret(access storage.S3Access) engine.Secret {
	secret := engine.Secret{
		Name: "lakectl_s3", Type: "s3",
		Plain:  [][2]string{{"REGION", access.Region}, {"USE_SSL", strconv.FormatBool(access.UseSSL)}},
		Hidden: [][2]string{{"KEY_ID", access.KeyID}, {"SECRET", access.Secret}, {"SESSION_TOKEN", access.SessionToken}},
	}
	if access.Endpoint != "" {
		secret.Plain = append(secret.Plain, [2]string{"ENDPOINT", access.Endpoint})
	}
	if access.PathStyle {
		secret.Plain = append(secret.Plain, [2]string{"URL_STYLE", "path"})
	}
	return secret
}
