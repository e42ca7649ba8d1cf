package engine

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func connect(t *testing.T, config Config) *Conn {
	t.Helper()
	e, err := Open(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	conn, err := e.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestTextStaysText(t *testing.T) {
	conn := connect(t, Config{})
	hostile := rapid.StringOf(rapid.SampledFrom([]rune("a'\"\\.;-$?{} \né漢\x00")))
	rapid.Check(t, func(rt *rapid.T) {
		text := hostile.Draw(rt, "text")
		name := "n" + strings.ReplaceAll(text, "\x00", "")
		var gotName, gotText string
		err := conn.Get(t.Context(), "UNPIVOT (SELECT "+Literal(text)+" AS "+Ident(name)+") ON "+Ident(name), &gotName, &gotText)
		if err != nil || gotName != name || gotText != text {
			rt.Fatalf("got %q and %q, error %v", gotName, gotText, err)
		}
		if parts := SplitIdent(Ident(name, text)); !slices.Equal(parts, []string{name, text}) {
			rt.Fatalf("split into %q", parts)
		}
	})
}

func TestErrorsAndTracesHideSecretsAndSQL(t *testing.T) {
	var trace strings.Builder
	conn := connect(t, Config{Trace: func(sql string) { trace.WriteString(sql) }})
	conn.Engine().MaskSecret("hunter2hunter2")

	err := conn.Exec(t.Context(), "SELECT 'hunter2hunter2'::INTEGER")
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.Message != "Conversion Error: Could not convert string '***' to INT32" {
		t.Fatalf("error = %#v", err)
	}
	if !strings.Contains(failure.Excerpt, "SELECT '***'") || trace.String() != "SELECT '***'::INTEGER" {
		t.Errorf("excerpt %q, trace %q", failure.Excerpt, trace.String())
	}
}

func TestInsertCastsToTheTargetAndRollsBack(t *testing.T) {
	conn, ctx := connect(t, Config{}), t.Context()
	if err := conn.Exec(ctx, "SET TimeZone = 'UTC'; CREATE TABLE t (i BIGINT, b BOOLEAN, at_ TIMESTAMPTZ, s VARCHAR)"); err != nil {
		t.Fatal(err)
	}
	when := time.Date(2026, 3, 1, 12, 0, 0, 5000, time.FixedZone("", 3600))
	rows := [][]any{{1, true, when, "it's"}, {sql.Null[int64]{}, false, nil, sql.NullString{}}}
	refused := errors.New("refused")
	if err := conn.Transaction(ctx, func() error { return errors.Join(conn.Insert(ctx, "t", rows), refused) }); !errors.Is(err, refused) {
		t.Fatal(err)
	}
	if err := conn.Insert(ctx, "t", rows); err != nil {
		t.Fatal(err)
	}
	got, err := Column[string](ctx, conn, "SELECT [i::VARCHAR, b::VARCHAR, at_::VARCHAR, s]::VARCHAR FROM t")
	want := []string{`[1, true, '2026-03-01 11:00:00.000005+00', 'it\'s']`, "[NULL, false, NULL, NULL]"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("rows = %q, error %v", got, err)
	}
}

func TestCancellationStopsAQueryAndLeavesTheEngineWhole(t *testing.T) {
	conn := connect(t, Config{})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	err := conn.Transaction(ctx, func() error { return conn.Exec(ctx, "SELECT max(hash(i)) FROM range(10000000000000) r(i)") })
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("error = %v", err)
	}
	var one int
	if err := conn.Get(t.Context(), "SELECT 1", &one); err != nil || conn.Engine().Broken(t.Context()) {
		t.Errorf("the connection is unusable: %v", err)
	}
}

func TestARepeatedStatementLosesItsValues(t *testing.T) {
	for text, want := range map[string]string{
		`Failed to execute query "INSERT INTO "f" VALUES ('key')": ERROR:  bad "x": y`: `Failed to execute query "...": ERROR:  bad "x": y`,
		`Failed to execute query "INSERT 'key'": database is locked`:                   `Failed to execute query "...": database is locked`,
		`Failed to execute query "COMMIT": it's gone`:                                  `Failed to execute query "COMMIT": it's gone`,
	} {
		if got := withoutValues(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
