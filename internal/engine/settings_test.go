package engine

import (
	"path/filepath"
	"strings"
	"testing"
)

func connectTo(t *testing.T, config Config) (_ *Conn, ask func(query string) string) {
	t.Helper()
	conn := connect(t, config)
	return conn, func(query string) (answer string) {
		t.Helper()
		if err := conn.Get(t.Context(), query, &answer); err != nil {
			t.Fatal(err)
		}
		return answer
	}
}

func TestSettingsAreResetAfterAnAbortedTransaction(t *testing.T) {
	ctx := t.Context()
	conn, ask := connectTo(t, Config{Threads: 3})
	err := conn.Transaction(ctx, func() error {
		return conn.OnOneThread(ctx, func() error {
			return conn.Unoptimized(ctx, func() error { return conn.Exec(ctx, "SELECT ('x' || i)::INTEGER FROM range(1) r(i)") })
		})
	})
	if err == nil {
		t.Fatal("the cast did not fail")
	}
	if threads := ask("SELECT current_setting('threads')"); threads != "3" {
		t.Errorf("threads = %s, want 3", threads)
	}
	var plan string
	err = conn.Get(ctx, "EXPLAIN FROM range(5) WHERE false", new(string), &plan)
	if err != nil || !strings.Contains(plan, "EMPTY_RESULT") {
		t.Errorf("the optimizer is off: %s, %v", plan, err)
	}
}

func TestTrimCacheFreesBlocksAndKeepsTheLimit(t *testing.T) {
	conn, ask := connectTo(t, Config{MemoryLimit: 2_000_000_000})
	attach := "ATTACH " + Literal(filepath.Join(t.TempDir(), "file.db")) + " AS f;"
	const fill = "CREATE TABLE f.t AS SELECT hash(i) AS h FROM range(1000000) r(i); DETACH f;"
	if err := conn.Exec(t.Context(), attach+fill+attach); err != nil {
		t.Fatal(err)
	}
	const overMost = "SELECT memory_usage_bytes > 4 << 20 FROM duckdb_memory() WHERE tag = 'BASE_TABLE'"
	for range 3 {
		ask("SELECT bit_xor(h)::VARCHAR FROM f.t")
		before := ask(overMost)
		if err := conn.Engine().TrimCache(t.Context(), 4<<20); err != nil {
			t.Fatal(err)
		}
		if got := before + " " + ask(overMost) + " " + ask("SELECT current_setting('memory_limit')"); got != "true false 1.8 GiB" {
			t.Fatalf("over the bound before and after, and the limit = %s", got)
		}
	}
}
