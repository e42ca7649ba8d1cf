package session

import (
	"context"
	"os"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/storage"
)

// Recipe is what another DuckDB needs to attach the lake. It holds no secret's value.
type Recipe struct {
	catalog.Attachment
	Secrets []SecretRecipe
}

// SecretRecipe is a DuckDB secret.
type SecretRecipe struct {
	Type   string
	Fields []SecretField
}

// SecretField has a value, or names the environment variable that has it.
type SecretField struct{ Key, Value, Variable string }

// Recipe describes the lake as this process reaches it.
func (s *Session) Recipe(ctx context.Context) (Recipe, error) {
	r := Recipe{Attachment: s.Catalog.Attachment()}
	paths, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) ([]string, error) { return tx.Files().ForeignStores(ctx) })
	if err != nil {
		return r, err
	}
	if r.TokenSecret != "" {
		fields := []SecretField{{Key: "TOKEN", Variable: r.TokenVariable}, {Key: "SCOPE", Value: r.Target}}
		r.Secrets = append(r.Secrets, SecretRecipe{r.TokenSecret, fields})
	}
	if s.Catalog.Settings.Encrypted {
		r.need("httpfs")
	}
	seen := map[string]bool{"": true}
	for _, path := range append(paths, s.DataPath(), s.Catalog.Location.URL) {
		scheme := storage.Scheme(path)
		if seen[scheme] {
			continue
		}
		seen[scheme] = true
		if err := r.addStore(ctx, s.Storage, scheme); err != nil {
			return r, err
		}
	}
	return r, nil
}

func (r *Recipe) need(extension string) {
	if !slices.Contains(r.Extensions, extension) {
		r.Extensions = append(r.Extensions, extension)
	}
}

func (r *Recipe) addStore(ctx context.Context, store *storage.Client, scheme string) (err error) {
	r.need(Extension(scheme))
	var access storage.S3Access
	switch scheme {
	case "az":
		r.Secrets = append(r.Secrets, SecretRecipe{"azure", []SecretField{{Key: "CONNECTION_STRING", Variable: storage.AzureVariable}}})
	case "gs":
		access, err = store.GCSAccess(ctx)
		r.addS3("gcs", access,
			SecretField{Key: "KEY_ID", Variable: storage.GCSKeyVariable},
			SecretField{Key: "SECRET", Variable: storage.GCSSecretVariable})
	case "s3":
		access, err = store.S3Access(ctx)
		keys := []SecretField{{Key: "KEY_ID", Variable: "AWS_ACCESS_KEY_ID"}, {Key: "SECRET", Variable: "AWS_SECRET_ACCESS_KEY"}}
		switch {
		case access.KeyID == "": // a public bucket
			keys = nil
		case os.Getenv("AWS_SECRET_ACCESS_KEY") == "":
			r.need("aws")
			keys = []SecretField{{Key: "PROVIDER", Value: "credential_chain"}}
		case access.SessionToken != "":
			keys = append(keys, SecretField{Key: "SESSION_TOKEN", Variable: "AWS_SESSION_TOKEN"})
		}
		r.addS3("s3", access, keys...)
	}
	return err
}

func (r *Recipe) addS3(kind string, access storage.S3Access, fields ...SecretField) {
	for _, plain := range s3Secret(access).Plain {
		if plain != [2]string{"USE_SSL", "true"} { // the default
			fields = append(fields, SecretField{Key: plain[0], Value: plain[1]})
		}
	}
	r.Secrets = append(r.Secrets, SecretRecipe{kind, fields})
}
