package session

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/storage"
)

// renewalPeriod is how often credentials that lapse are asked for again. The SDK answers from its cache until they are about to.
const renewalPeriod = 30 * time.Second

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
		return a.engine.SetSecret(ctx, secret)
	case "az":
		connection, err := storage.AzureAccess()
		if err != nil {
			return err
		}
		return a.engine.SetSecret(ctx, engine.Secret{Name: "lakectl_azure", Type: "azure", Hidden: [][2]string{{"CONNECTION_STRING", connection}}})
	}
	return nil
}

func (a *Access) grantS3(ctx context.Context) error {
	access, err := a.storage.S3Access(ctx)
	if err == nil {
		err = a.engine.SetSecret(ctx, s3Secret(access))
	}
	if err != nil {
		return err
	}
	if !access.Expires.IsZero() {
		lifetime, stop := context.WithCancel(context.WithoutCancel(ctx))
		a.stop = stop
		a.renewal.Go(func() { a.renewS3(lifetime, access) })
	}
	return nil
}

func (a *Access) renewS3(ctx context.Context, current storage.S3Access) {
	ticker := time.NewTicker(min(renewalPeriod, max(time.Until(current.Expires)/4, 100*time.Millisecond)))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		// A failure is tried again, and shows as the store's refusal if it lasts.
		fresh, err := a.storage.S3Access(ctx)
		if err == nil && fresh != current && a.engine.SetSecret(ctx, s3Secret(fresh)) == nil {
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
