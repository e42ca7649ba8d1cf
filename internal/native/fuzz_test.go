package native

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/format"

	"github.com/lakectl/lakectl/internal/catalog"
)

const fuzzedRows = 20

// nestedSample has DuckDB write a file with each kind of leaf, level and encoding.
func nestedSample(f *testing.F) (Input, Spec, []byte) {
	input := Input{Path: filepath.Join(f.TempDir(), "in.parquet"), Rows: fuzzedRows, FirstRow: catalog.Some(0), Snapshot: catalog.Some(0)}
	db, err := sql.Open("duckdb", "")
	must(f, err)
	defer db.Close()
	_, err = db.ExecContext(f.Context(), `
		COPY (SELECT nullif('t' || i % 3, 't1') AS t, if(i % 5 = 0, NULL, {b: i % 2 = 0, u: i::VARCHAR}) AS s,
		             range(i % 4) AS l FROM range(20) r(i))
		TO '`+input.Path+`' (COMPRESSION uncompressed,
		    FIELD_IDS {t: 1, s: {__duckdb_field_id: 2, b: 3, u: 4}, l: {__duckdb_field_id: 5, element: 6}})`)
	must(f, err)
	content, err := os.ReadFile(input.Path)
	must(f, err)
	return input, Spec{Compression: "uncompressed", Limits: LimitsFor(16<<20, 1, f.TempDir()), Columns: []Column{
		{ID: 1, Name: "t", Type: "varchar"},
		{ID: 2, Name: "s", Type: "struct", Children: []Column{{ID: 3, Name: "b", Type: "boolean"}, {ID: 4, Name: "u", Type: "varchar"}}},
		{ID: 5, Name: "l", Type: "list", Children: []Column{{ID: 6, Type: "int64"}}},
	}}, content
}

// FuzzMerge expects any input to be refused, or merged into a file that can be merged again.
func FuzzMerge(f *testing.F) {
	const copied, divided, sorted = 1, 2, 3 // and else joined
	input, spec, sound := nestedSample(f)
	for way := range uint8(4) {
		f.Add(sound, way)
	}
	f.Fuzz(func(t *testing.T, content []byte, way uint8) {
		input, first := input, spec
		input.Path = filepath.Join(t.TempDir(), "f")
		must(t, os.WriteFile(input.Path, content, 0o600))
		output := Output{Path: input.Path + "1", RowIDs: true}
		var dropped []uint32
		switch way {
		case copied:
			first.GroupBytes = 2000
		case divided:
			dropped = []uint32{0, 7}
		case sorted:
			output.SortBy = []SortKey{{Column: 1}}
		}
		inspection := inspect(t, first, Work{SortBy: output.SortBy}, input)
		_, err := inspection.Merge(t.Context(), []Output{output}, dropped)
		if _, damaged := errors.AsType[*InputError](err); (damaged || inspection.Unsupported != "") && !slices.Equal(content, sound) {
			return
		}
		must(t, err)
		input.Path, input.Rows = output.Path, fuzzedRows-int64(len(dropped))
		_, err = inspect(t, spec, Work{}, input).Merge(t.Context(), []Output{{Path: input.Path + "2", RowIDs: true}}, nil)
		must(t, err)
	})
}

// FuzzDecode expects any pages to be refused, or to give values that can be encoded, and gathered row by row.
func FuzzDecode(f *testing.F) {
	input, spec, _ := nestedSample(f)
	l, err := newLayout(spec)
	must(f, err)
	r, e := newReader(l, 1<<20), newEncoder(l)
	file := inspect(f, spec, Work{}, input).inputs[0]
	for i := range l.fields {
		var v vector
		must(f, r.withOpen(file, func() error { return r.add(&v, &file.groups[0], i) }))
		c, err := e.encode(&l.fields[i], &v)
		must(f, err)
		f.Add(slices.Clone(c.pages), uint8(i), uint8(c.meta.NumValues))
	}
	f.Fuzz(func(t *testing.T, pages []byte, nth, values uint8) {
		field := &l.fields[int(nth)%len(l.fields)]
		if field.maxRepetition == 0 {
			values = fuzzedRows
		}
		var v vector
		decode := func() error {
			return r.decoder.decode(&v, field, &field.ownStorage, format.Uncompressed, pages, int(values), fuzzedRows)
		}
		if recovering(decode) != nil {
			return
		}
		var g gatherer
		g.build(field, &v, fuzzedRows)
		if all := g.gather(field, &v, new(selection).rest(span{0, fuzzedRows}, nil), 0); !field.equal(all, &v) {
			t.Error("its rows are not all of it")
		}
		_, err := e.encode(field, &v)
		must(t, err)
	})
}
