package failure

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

func said(kind duckdb.ErrorType, text string) error { return &engine.Error{Type: kind, Message: text} }

func postgres(statement, message string) error {
	return said(duckdb.ErrorTypeInvalid, `Invalid Error: Failed to execute query "`+statement+`": `+message)
}

func TestOnlyADefiniteAnswerHasAClass(t *testing.T) {
	const retries = "TransactionContext Error: Failed to commit: Failed to commit DuckLake transaction.\n" +
		"Exceeded the maximum retry count of 0\n"
	damage := said(duckdb.ErrorTypeInvalidInput, "Invalid Input Error: No magic bytes found at end of file 'a'")
	for _, c := range []struct {
		err  error
		want Class
	}{
		{nil, Unknown},
		{errors.New("No magic bytes found at end of file"), Unknown},
		{context.Canceled, Unknown},
		{context.DeadlineExceeded, Unknown},
		{problem.New("no such bucket").Kind(problem.ErrNotFound), Unknown},
		{&fs.PathError{Err: syscall.ENOENT}, NotFound},
		{&fs.PathError{Err: syscall.EACCES}, Denied},
		{&fs.PathError{Err: syscall.EIO}, Unknown},
		{WithReason(Unrecognised, fs.ErrNotExist), Unknown},
		{fmt.Errorf("scan: %w", damage), Damaged},
		{errors.Join(damage, syscall.EIO), Unknown},
		{said(duckdb.ErrorTypeOutOfMemory, "Out of Memory Error: Out of buffer"), Unknown},
		{said(duckdb.ErrorTypeIO, `IO Error: Could not read from file "Out of buffer": Input/output error`), Unknown},
		{said(duckdb.ErrorTypeIO, "IO Error: Server returned nothing (no headers, no data) error for HTTP GET to 'http://h/a'"), Transient},
		{said(duckdb.ErrorTypeHTTP,
			"HTTP Error: HTTP GET error reading 's3://b/a' in region 'x' (HTTP 503 Service Unavailable)"), Transient},
		{said(duckdb.ErrorTypeHTTP, "HTTP Error: HTTP GET error reading 's3://b/a' in region 'x' (HTTP 404 Not Found)"), NotFound},
		{said(duckdb.ErrorTypeHTTP, "HTTP Error: HTTP GET error reading 's3://b/a' in region 'x' (HTTP 403 Forbidden)"), Denied},
		{postgres("INSERT", "FEHLER:  doppelter Schlüsselwert verletzt Unique-Constraint »ducklake_snapshot_pkey«\nDETAIL:  x"), Conflict},
		{postgres("UPDATE", "ОШИБКА:  не удалось сериализовать доступ из-за параллельного изменения"), Conflict},
		{postgres("INSERT 'Transaction conflict, deadlock detected'", "ERROR:  out of shared memory"), Unknown},
		{postgres("COMMIT", "server closed the connection unexpectedly\n\tThis probably means"), Transient},
		// The extension speaks of its retry count after any error, one that hides a successful commit included.
		{said(duckdb.ErrorTypeTransaction,
			retries+`Failed to execute query "COMMIT": server closed the connection unexpectedly`), Transient},
		{said(duckdb.ErrorTypeTransaction, retries+"the disk is full"), Unknown},
		{said(duckdb.ErrorTypeTransaction,
			retries+`Failed to flush changes into DuckLake: Failed to execute query "x": ERROR:  y "ducklake_snapshot_pkey"`), Conflict},
		{said(duckdb.ErrorTypeInvalid, `Invalid Error: Failed to execute query "INSERT 'database is locked'": disk I/O error`), Unknown},
		{said(duckdb.ErrorTypeInvalid, `Invalid Error: Failed to execute query "COMMIT": database is locked`), Conflict},
	} {
		if got := Of(c.err); got != c.want {
			t.Errorf("%v is %v, want %v", c.err, got, c.want)
		}
	}
}

func TestDuckDBsOwnErrorsAreRecognised(t *testing.T) {
	e, err := engine.Open(engine.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	expect := func(statement string, want Reason) {
		t.Helper()
		if err := e.Exec(t.Context(), statement); Why(err) != want || (err == nil) != (want == Unrecognised) {
			t.Errorf("%s: reason %d, want %d: %v", statement, Why(err), want, err)
		}
	}
	dir := t.TempDir()
	for _, codec := range []string{"snappy", "zstd", "gzip"} {
		path := filepath.Join(dir, codec)
		expect("COPY (SELECT md5(i::VARCHAR) FROM range(500) r(i)) TO '"+path+"' (FORMAT parquet, COMPRESSION "+codec+")", Unrecognised)
		sound, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		overwritten := func(at int) []byte {
			content := bytes.Clone(sound)
			copy(content[at:], bytes.Repeat([]byte{0xFF}, 40))
			return content
		}
		for i, content := range [][]byte{sound[:3], sound[:len(sound)-1], overwritten(4), overwritten(26), overwritten(len(sound) - 100)} {
			damaged := fmt.Sprint(path, i)
			if err := os.WriteFile(damaged, content, 0o600); err != nil {
				t.Fatal(err)
			}
			expect("SELECT sum(hash(t)) FROM read_parquet('"+damaged+"') t", BadBytes)
		}
	}
	expect("FROM nowhere", NoTable)
	expect("CREATE TABLE t (i INT PRIMARY KEY); CREATE TABLE t (i INT)", Exists)
	expect("INSERT INTO t VALUES (1); INSERT INTO t VALUES (1)", LostRace)
}

func TestRetryEnds(t *testing.T) {
	lost := WithReason(LostRace, errors.New("lost"))
	attempts := func(ctx context.Context, limit time.Duration, errs ...error) (n int, err error) {
		err = Retry(ctx, For(limit, LostRace), func() error { n++; return errs[min(n, len(errs))-1] })
		return n, err
	}
	if n, err := attempts(t.Context(), time.Hour, lost, lost, nil); n != 3 || err != nil {
		t.Errorf("a race won at last: %d attempts, %v", n, err)
	}
	if n, err := attempts(t.Context(), time.Hour, lost, syscall.EIO, nil); n != 2 || !errors.Is(err, syscall.EIO) {
		t.Errorf("an unknown error: %d attempts, %v", n, err)
	}
	if _, err := attempts(t.Context(), 20*time.Millisecond, lost); !errors.Is(err, lost) {
		t.Errorf("past the limit: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := attempts(ctx, time.Hour, lost); !errors.Is(err, context.Canceled) {
		t.Errorf("after a signal: %v", err)
	}
}
