package tabular

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"unicode/utf8"

	"github.com/lakectl/lakectl/internal/problem"
)

func rewrite(ctx context.Context, path string, out *bytes.Buffer) (*Table, error) {
	table, err := Scan(ctx, []File{{Name: "input", Path: path}}, Options{})
	if err != nil {
		return nil, err
	}
	if err := table.Resolve(func(int) Target { return Target{} }); err != nil {
		return nil, err
	}
	return table, table.Write(ctx, out)
}

// FuzzFile wants any bytes either refused with a reason, or written as whole rows that another reader takes.
func FuzzFile(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,\"x\"\"\r\ny\"\n", "Title\n\na;b;c\n1.234,5;14.03.2026 10:00;(3 €)\n",
		"sep=|\na|b\nkg|\n1|2", "\xff\xfea\x00\n\x001\x00",
		`[{"a":{"b":[1,2.5e3,null]},"c":"\ud83d\ude00"},{"a":{}}]`, "{\"a\":\"2026-03-14T10:00:00+02:00\"}\n{\"A\":true}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		path := filepath.Join(t.TempDir(), "input")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		table, err := rewrite(t.Context(), path, &out)
		if err != nil {
			if _, explained := errors.AsType[*problem.Error](err); !explained {
				t.Fatalf("an error without a reason: %v", err)
			}
			return
		}
		if !utf8.Valid(out.Bytes()) {
			t.Fatalf("wrote %q", out.String())
		}
		reader := csv.NewReader(&out)
		reader.FieldsPerRecord = 2 + len(table.Columns)
		if rows, err := reader.ReadAll(); err != nil || int64(len(rows)) != table.Rows[0] {
			t.Fatalf("wrote %d of %d rows: %v", len(rows), table.Rows[0], err)
		}
	})
}
