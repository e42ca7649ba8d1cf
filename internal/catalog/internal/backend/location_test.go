package backend

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/problem"
)

func TestParseLocation(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.WriteFile("misnamed.ducklake", []byte("SQLite format 3\x00"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ text, shown, password string }{
		{"lake.ducklake", filepath.Join(dir, "lake.ducklake"), ""},
		{"ducklake:duckdb:a.sqlite", filepath.Join(dir, "a.sqlite"), ""},
		{"new.sqlite", "sqlite:" + filepath.Join(dir, "new.sqlite"), ""},
		{"misnamed.ducklake", "sqlite:" + filepath.Join(dir, "misnamed.ducklake"), ""},
		{"postgres://u:p%2Fw@d@h:5433/db?sslmode=require", "postgres:host=h port=5433 dbname=db user=u sslmode=require", "p/w@d"},
		{"ducklake:postgres:postgresql://[::1],b:2/my%20db", "postgres:host=::1,b port=,2 dbname='my db'", ""},
		{`postgres:dbname = db password='a \'b' host=h`, "postgres:dbname=db host=h", "a 'b"},
		{"postgres:", "postgres:", ""},
	} {
		location, err := ParseLocation(test.text, "")
		if err != nil || location.String() != test.shown || location.server.get("password") != test.password {
			t.Errorf("%s: got %s with password %q, error %v", test.text, location, location.server.get("password"), err)
		}
	}
}

func TestBadLocationsDoNotRepeatPasswords(t *testing.T) {
	for _, text := range []string{
		"", "sqlite:", ":memory:", "oracle://u:hunter2@h/db", "postgres://u:hunter2/x@h/db", "postgres://u:12/hunter2@h/db",
		"postgres:password=a hunter2", "postgres:password='hunter2", "host=h password=hunter2",
	} {
		_, err := ParseLocation(text, "")
		if !errors.Is(err, problem.ErrUsage) || strings.Contains(err.Error(), "hunter2") || problem.HintOf(err) == "" {
			t.Errorf("%q: error = %v", text, err)
		}
	}
}
