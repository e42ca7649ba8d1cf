package backend

import (
	"strings"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/secret"
)

// objectLocation is a catalog file in a bucket or on a web server.
func objectLocation(url, schema string) (Location, error) {
	if strings.HasSuffix(url, "/") || strings.Count(url, "/") < 3 {
		return Location{}, problem.Usage("%s names no file", secret.Mask(url)).
			Hint("name the catalog itself, such as s3://bucket/lake.ducklake")
	}
	if schema == "" {
		schema = "main"
	}
	return Location{kind: DuckDB, URL: url, Schema: schema}, nil
}

// OnWeb reports whether the catalog is a file on a web server.
func (l Location) OnWeb() bool { return strings.HasPrefix(strings.ToLower(l.URL), "http") }

// Pulled is a catalog object's location, with the local copy that stands for it.
func (l Location) Pulled(path string) Location {
	l.Path = path
	if sniff(path) == SQLite {
		l.kind = SQLite
	}
	return l
}

// Home is the catalog's URL or path, or "" for one on a server.
func (l Location) Home() string {
	if l.URL != "" {
		return l.URL
	}
	return l.Path
}

// LocalDuckDB is the location of a DuckDB file.
func LocalDuckDB(path string) Location { return Location{kind: DuckDB, Path: path, Schema: "main"} }

// Draft is a local file of the same kind, in which a catalog can be built before it is put in its place.
func (l Location) Draft(path string) Location {
	return Location{kind: l.kind, Schema: l.Schema, Path: path}
}
