package laketest

import (
	"fmt"
	"path/filepath"
	"testing"
)

// QuackToken is that of every test server, and is in LAKECTL_QUACK_TOKEN.
const QuackToken = "quack-s3cret-token"

// Quack serves a new and empty DuckDB file from a plain DuckDB with the given extensions, and returns its location.
func Quack(t testing.TB, extensions ...string) string {
	t.Helper()
	server := plainOn(t, filepath.Join(t.TempDir(), "served.ducklake"), append(extensions, "httpfs", "quack"))
	location := fmt.Sprintf("quack:%s:%d", loopback, freePort())
	server.Exec("CALL quack_serve(" + Quote(location) + ", token => '" + QuackToken + "')")
	t.Cleanup(func() { server.Exec("CALL quack_stop(" + Quote(location) + ")") })
	return location
}
