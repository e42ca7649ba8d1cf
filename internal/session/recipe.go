package session

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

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
	var paths []string
	err := s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) { paths, err = tx.ForeignStores(ctx); return err })
	if err != nil {
		return r, err
	}
	paths = append(paths, s.DataPath(), s.Catalog.Location.URL)
	uses := func(scheme string) bool {
		return slices.ContainsFunc(paths, func(path string) bool { return path != "" && strings.HasPrefix(storage.Canonical(path), scheme) })
	}
	if uses("s3://") || uses("http") || s.Catalog.Settings.Encrypted {
		r.Extensions = append(r.Extensions, "httpfs")
	}
	if uses("s3://") {
		access, err := s.Storage.S3Access(ctx)
		if err != nil {
			return r, err
		}
		r.Secrets = append(r.Secrets, s3Recipe(access))
	}
	return r, nil
}

func s3Recipe(access storage.S3Access) SecretRecipe {
	fields := []SecretField{{Key: "PROVIDER", Value: "credential_chain"}}
	if os.Getenv("AWS_SECRET_ACCESS_KEY") != "" {
		fields = []SecretField{{Key: "KEY_ID", Variable: "AWS_ACCESS_KEY_ID"}, {Key: "SECRET", Variable: "AWS_SECRET_ACCESS_KEY"}}
		if access.SessionToken != "" {
			fields = append(fields, SecretField{Key: "SESSION_TOKEN", Variable: "AWS_SESSION_TOKEN"})
		}
	}
	for _, plain := range s3Secret(access).Plain {
		if plain[1] != strconv.FormatBool(true) { // the default
			fields = append(fields, SecretField{Key: plain[0], Value: plain[1]})
		}
	}
	return SecretRecipe{"s3", fields}
}
