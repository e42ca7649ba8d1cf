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
	file := filepath.Join(t.TempDir(), "served.ducklake")
	maker := Plain(t)
	maker.Exec("ATTACH " + Quote(file) + " (STORAGE_VERSION 'latest')") // as the extension makes one, so that it can hold VARIANT
	maker.Close()
	return QuackOn(t, file, extensions...)
}

// QuackOn is [Quack] for a file that may exist.
func QuackOn(t testing.TB, file string, extensions ...string) string {
	t.Helper()
	NeedsExtensions(t)
	server := plainOn(t, file, append(extensions, "httpfs", "quack"))
	location := fmt.Sprintf("quack:%s:%d", loopback, FreePort())
	server.Exec("CALL quack_serve(" + Quote(location) + ", token => '" + QuackToken + "')")
	t.Cleanup(func() { server.Exec("CALL quack_stop(" + Quote(location) + ")") })
	return location
}
