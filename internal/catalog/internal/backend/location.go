package backend

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/secret"
	"github.com/lakectl/lakectl/internal/storage"
)

// Kind names a catalog backend.
type Kind string

// The backends.
const (
	DuckDB     Kind = "duckdb"
	SQLite     Kind = "sqlite"
	Postgres   Kind = "postgres"
	MySQL      Kind = "mysql"
	Quack      Kind = "quack"
	MotherDuck Kind = "md"
)

// Location says where a catalog is. It prints without secrets.
type Location struct {
	kind   Kind
	Path   string // of a catalog that is a file; absolute
	URL    string // of a catalog that is an object; Path is then its local copy, once pulled
	Schema string // that holds the catalog's tables
	server serverAddress
	name   string // Quack's host and port, or MotherDuck's database
	// token is set for a Quack server in this process.
	token string
}

var schemePrefix = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+_]+):`)

// ParseLocation reads a location as the command line takes it. An empty schema means the backend's default.
func ParseLocation(text, schema string) (Location, error) {
	text = strings.TrimPrefix(text, "ducklake:")
	scheme := ""
	if match := schemePrefix.FindStringSubmatch(text); match != nil {
		scheme = strings.ToLower(match[1])
	}
	switch scheme {
	case "":
		return fileLocation("", text, schema)
	case string(DuckDB), string(SQLite):
		path := text[len(scheme)+1:]
		if inner, err := ParseLocation(path, schema); err == nil && inner.URL != "" {
			return inner, nil // its content tells its kind
		}
		return fileLocation(Kind(scheme), path, schema)
	case string(MySQL):
		return mysqlLocation(text[len(scheme)+1:], schema)
	case string(Quack):
		return quackLocation(text[len(scheme)+1:], schema)
	case string(MotherDuck), "motherduck":
		return motherDuckLocation(text[len(scheme)+1:], schema)
	case "s3", "s3a", "s3n", "gs", "gcs", "az", "azure", "http", "https":
		return objectLocation(text, schema)
	case "postgres", "postgresql":
		server, err := parsePostgres(text)
		if schema == "" {
			schema = "public"
		}
		return Location{kind: Postgres, Schema: schema, server: server}, err
	}
	return Location{}, problem.Usage("lakectl does not support catalogs of the kind %q", scheme+":").
		Hint("name a DuckDB file (lake.ducklake), a SQLite file (sqlite:lake.sqlite), " +
			"a PostgreSQL database (postgres://user@host/db), a server (quack:host:port) or an object (s3://bucket/lake.ducklake)")
}

func fileLocation(kind Kind, path, schema string) (Location, error) {
	if path == "" || path == ":memory:" {
		return Location{}, problem.Usage("the catalog location names no file").Hint("give a path, such as lake.ducklake")
	}
	if !storage.IsLocal(path) || secret.In(path) {
		return Location{}, problem.Usage("%q is not the path of a local file", secret.Mask(path)).
			Hint("give a path such as lake.ducklake, or start a PostgreSQL connection string with postgres:")
	}
	path, err := storage.Absolute(path)
	if err != nil {
		return Location{}, err
	}
	if kind == "" {
		kind = kindOfFile(path)
	}
	if schema == "" {
		schema = "main"
	}
	if kind == SQLite && schema != "main" {
		return Location{}, problem.Usage("a SQLite catalog has no schemas").Hint("leave out %s", remedy.MetadataSchema)
	}
	return Location{kind: kind, Path: path, Schema: schema}, nil
}

// kindOfFile goes by a file's content, or by its name if it has none yet.
func kindOfFile(path string) Kind {
	if kind := sniff(path); kind != "" {
		return kind
	}
	if ext := strings.ToLower(filepath.Ext(path)); ext == ".sqlite" || ext == ".sqlite3" {
		return SQLite
	}
	return DuckDB
}

// sniff returns the kind of database in a file, or "" if it holds neither.
func sniff(path string) Kind {
	// Closing a descriptor drops all of the process's locks on that file.
	if kind, open := openFiles.kind(path); open {
		return kind
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	header := make([]byte, 16)
	if _, err := io.ReadFull(file, header); err != nil {
		return ""
	}
	switch {
	case bytes.Equal(header, []byte("SQLite format 3\x00")):
		return SQLite
	case bytes.Equal(header[8:12], []byte("DUCK")):
		return DuckDB
	}
	return ""
}

// IsFile reports whether the catalog is a file on this machine.
func (l Location) IsFile() bool { return l.Path != "" }

// String is the location as [ParseLocation] takes it, less any password.
func (l Location) String() string {
	if l.URL != "" {
		plain, _, _ := strings.Cut(secret.Mask(l.URL), "?")
		return plain
	}
	switch l.kind {
	case DuckDB:
		return l.Path
	case SQLite:
		return "sqlite:" + l.Path
	case MySQL:
		return "mysql:" + l.server.without("password").keywords()
	case Quack, MotherDuck:
		return string(l.kind) + ":" + l.name
	default:
		return l.server.String()
	}
}

// HasPassword reports whether the location was given with a password, which String leaves out.
func (l Location) HasPassword() bool { return l.server.get("password") != "" }
