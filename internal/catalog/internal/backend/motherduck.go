package backend

import (
	"cmp"
	"context"
	"os"
	"regexp"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// motherDuck follows MotherDuck's documentation. No test reaches the service.
type motherDuck struct{ duckDB }

const motherDuckPrefix = "__ducklake_metadata_"

var motherDuckName = regexp.MustCompile(`^[\w-]+$`)

func motherDuckLocation(name, schema string) (Location, error) {
	if !motherDuckName.MatchString(name) { // The text is not repeated, as it may end in a token.
		return Location{}, problem.Usage("the MotherDuck location is not the name of a database").
			Hint("write md:DATABASE, and put the token in motherduck_token")
	}
	return Location{kind: MotherDuck, Schema: cmp.Or(schema, "main"), name: strings.TrimPrefix(name, motherDuckPrefix)}, nil
}

// The extension reads the token from the environment itself, and without one would open a browser.
func (m motherDuck) prepare(ctx context.Context, e *engine.Engine) error {
	token := cmp.Or(os.Getenv("motherduck_token"), os.Getenv("MOTHERDUCK_TOKEN"))
	if token == "" {
		return problem.New("%s needs a token", m.Location).Hint("set motherduck_token to an access token of the database's owner")
	}
	e.MaskSecret(token)
	return e.Load(ctx, "motherduck")
}

func (m motherDuck) target() string { return "md:" + motherDuckPrefix + m.name }

func (m motherDuck) identity(context.Context, *engine.Conn) (string, error) {
	return m.String(), nil
}
