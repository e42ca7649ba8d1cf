package native

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/lakectl/lakectl/internal/catalog"
)

// sortedFiles is inputs that DuckDB has written, with a column for each way that a cursor has.
type sortedFiles struct {
	*testing.T
	db     *sql.DB
	spec   Spec
	inputs []Input
}

func newSortedFiles(t *testing.T) *sortedFiles {
	db, err := sql.Open("duckdb", "")
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return &sortedFiles{T: t, db: db, spec: Spec{Limits: LimitsFor(1<<30, 3, t.TempDir()), Columns: []Column{
		{ID: 1, Name: "k", Type: "int64"},
		{ID: 2, Name: "number", Type: "int64"},
		{ID: 3, Name: "token", Type: "varchar"},
		{ID: 4, Name: "mixed", Type: "varchar"},
		{ID: 5, Name: "l", Type: "list", Children: []Column{{ID: 6, Type: "varchar"}}},
	}}}
}

// add writes an input. Its column mixed has a dictionary only in some.
func (s *sortedFiles) add(rows int64, key, order string) {
	first := int64(len(s.inputs)) * 1_000_000
	input := Input{Path: filepath.Join(s.TempDir(), "in"), Rows: rows, FirstRow: catalog.Some(first), Snapshot: catalog.Some(0)}
	_, err := s.db.ExecContext(s.Context(), fmt.Sprintf(`
		COPY (SELECT (%s)::BIGINT AS k, i AS number,
		             CASE WHEN i %% 40000 = 9 THEN repeat('long', 50000) WHEN i %% 7 > 0 THEN md5(i::VARCHAR) END AS token,
		             nullif('v' || i %% if(i // 1000000 = 1, 99999, 50), 'v3') AS mixed, ['e' || e FOR e IN range(i %% 3)] AS l
		      FROM range(%d, %[2]d + %d) r(i) ORDER BY %s)
		TO '%s' (FORMAT parquet, ROW_GROUP_SIZE 40960,
		         FIELD_IDS {k: 1, number: 2, token: 3, mixed: 4, l: {__duckdb_field_id: 5, element: 6}})`,
		key, first, rows, order, input.Path))
	must(s, err)
	s.inputs = append(s.inputs, input)
}

// merge checks the result against DuckDB's sort, and reports whether the inputs were found to be sorted.
func (s *sortedFiles) merge(key SortKey, order string) (byRange bool, _ error) {
	output := Output{Path: filepath.Join(s.TempDir(), "out"), RowIDs: true, SortBy: []SortKey{key}}
	in := inspect(s, s.spec, Work{SortBy: output.SortBy, Whole: true}, s.inputs...)
	if _, err := in.Merge(s.Context(), []Output{output}, nil); err != nil {
		return false, err
	}
	var paths []string
	for _, input := range s.inputs {
		paths = append(paths, input.Path)
	}
	var differing int
	must(s, s.db.QueryRowContext(s.Context(), `
		SELECT count(*)
		FROM (SELECT (k, number, token, mixed, l, `+RowIDColumn+`) AS got FROM read_parquet($2))
		POSITIONAL JOIN (SELECT (k, number, token, mixed, l, number // 1000000 * 1000000 + file_row_number) AS want
		                 FROM read_parquet($1) ORDER BY `+order+`, number // 1000000, file_row_number)
		WHERE got IS DISTINCT FROM want`, paths, output.Path).Scan(&differing))
	if differing > 0 {
		s.Errorf("%d rows differ from those that DuckDB sorts", differing)
	}
	s.expectSameCutsWithoutHeldKeys(in)
	return in.sorted != nil, nil
}

func (s *sortedFiles) expectSameCutsWithoutHeldKeys(in *Inspection) {
	in.ColumnBytes = 0
	again, err := in.cutIntoRanges(s.Context())
	must(s, err)
	same := func(a, b sortedInput) bool { return a.held != nil && b.held == nil && slices.Equal(a.cuts, b.cuts) }
	if !slices.EqualFunc(in.sorted, again, same) {
		s.Error("the inputs are cut differently when their keys are read by row group")
	}
}

func TestSortedInputsAreMergedByRange(t *testing.T) {
	for name, test := range map[string]struct {
		key, order, lastOrder string
		by                    SortKey
	}{
		"interleaved":   {"hash(i) % 5000", "k", "k", SortKey{Column: 1}},
		"disjoint":      {"-i", "k", "k", SortKey{Column: 1}},
		"all equal":     {"7", "k", "k", SortKey{Column: 1}},
		"by text":       {"i", "token DESC NULLS FIRST", "token DESC NULLS FIRST", SortKey{Column: 3, Descending: true, NullsFirst: true}},
		"one misplaced": {"i % 1000000", "k", "if(k = 29999, 29997.5, k)", SortKey{Column: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSortedFiles(t)
			for _, rows := range []int64{100_000, 45_000, 1, 90_000} {
				s.add(rows, test.key, test.order)
			}
			s.add(30_000, test.key, test.lastOrder)
			if byRange, err := s.merge(test.by, test.order); err != nil || byRange != (test.lastOrder == test.order) {
				t.Errorf("it went by range: %t, with the error %v", byRange, err)
			}
		})
	}
}

func TestInputsWhoseKeysDoNotFitAreMergedOnlyIfTheyAreSorted(t *testing.T) {
	t.Parallel()
	const rows, groupRows = 1_000_000, 20_480
	s := newSortedFiles(t)
	s.spec.Columns, s.spec.Limits = []Column{{ID: 1, Name: "k", Type: "varchar"}}, LimitsFor(32<<20, 2, t.TempDir())
	write := func(key string) Input {
		path := filepath.Join(t.TempDir(), "in")
		const statement = `COPY (SELECT printf('%%07d', %s) AS k FROM range(%d) r(i))
			TO '%s' (FORMAT parquet, ROW_GROUP_SIZE %d, FIELD_IDS {k: 1})`
		_, err := s.db.ExecContext(t.Context(), fmt.Sprintf(statement, key, rows, path, groupRows))
		must(t, err)
		return Input{Path: path, Rows: rows, FirstRow: catalog.Some(0), Snapshot: catalog.Some(0)}
	}
	even, odd, sortedByGroup := write("2 * i"), write("2 * i + 1"), write(fmt.Sprint("i % ", groupRows))
	output := Output{Path: filepath.Join(t.TempDir(), "out"), RowIDs: true, SortBy: []SortKey{{Column: 1}}}
	work := Work{SortBy: output.SortBy, Whole: true}

	refused, err := Inspect(t.Context(), s.spec, []Input{even, sortedByGroup}, work)
	if err != nil || refused.Unsupported != errTooLarge.Error() {
		t.Fatalf("an unsorted input got %+v, with the error %v", refused, err)
	}
	in := inspect(t, s.spec, work, even, odd)
	_, err = in.Merge(t.Context(), []Output{output}, nil)
	must(t, err)
	var inPlace int
	const count = "SELECT count(*) FROM read_parquet($1) WHERE k::INT = file_row_number AND " + RowIDColumn + " = file_row_number // 2"
	must(t, s.db.QueryRowContext(t.Context(), count, output.Path).Scan(&inPlace))
	if inPlace != 2*rows || in.sorted[0].held != nil {
		t.Errorf("%d rows are in their places, and the keys were held: %t", inPlace, in.sorted[0].held != nil)
	}
}

func TestAnInputIsUnsortedWhereverARowIsMisplaced(t *testing.T) {
	l, err := newLayout(Spec{Columns: []Column{{ID: 1, Type: "int64"}}})
	must(t, err)
	const rows, block = 10, 4
	for swapped := range rows {
		var v vector
		v.addSeries(0, 1, rows)
		if values := as[int64](v.data); swapped > 0 {
			slices.Reverse(values[swapped-1 : swapped+1])
		}
		if newSorter(block).isSorted([]sortColumn{newSortColumn(SortKey{}, &l.fields[0], &v)}) != (swapped == 0) {
			t.Errorf("a swap before row %d is misjudged", swapped)
		}
	}
}

// takeAll has a cursor pass through the first row group of a field, in steps. It reports whether the group was ever held.
func takeAll(in *Inspection, field int) (all vector, held bool, err error) {
	c, r := cursor{file: in.inputs[0], field: field}, newReader(in.layout, maxVectorBytes)
	for end := c.file.groups[0].end; c.next < end && err == nil; {
		err = c.takeUntil(r, &all, min(c.next+3001, end))
	}
	return all, c.held.rows.rows() > 0, err
}

func TestDuckDBsLongPagesAreReadInFragments(t *testing.T) {
	s := newSortedFiles(t)
	s.add(40_000, "i", "k")
	for _, field := range []int{1, 2} {
		if _, held, err := takeAll(inspect(t, s.spec, Work{}, s.inputs...), field); held || err != nil {
			t.Errorf("field %d was held: %t, with the error %v", field, held, err)
		}
	}
}

func TestALongPageThatLooksBackFarIsReadWhole(t *testing.T) {
	s := newSortedFiles(t)
	s.add(40_000, "i", "k")
	const field = 2
	in := inspect(t, s.spec, Work{}, s.inputs...)
	want, _, err := takeAll(in, field)
	must(t, err)
	file, err := os.ReadFile(s.inputs[0].Path)
	must(t, err)
	c := &in.inputs[0].groups[0].chunks[field]
	header, err := new(pageReader).readHeader(file[c.offset:])
	must(t, err)
	plain, err := s2.Decode(nil, file[int(c.offset)+len(header.header):][:header.CompressedPageSize])
	must(t, err)
	// The first fragment stands alone, so that some rows have been taken when the second turns out not to.
	sound := appendLiteral(appendLiteral(binary.AppendUvarint(nil, uint64(len(plain))), plain[:fragmentSize]), plain[fragmentSize:])
	for name, block := range map[string][]byte{"sound": sound, "damaged": sound[:len(sound)-1]} {
		stored := header.PageHeader
		stored.CompressedPageSize = int32(len(block))
		encoded, err := new(encoder).encodeHeader(stored)
		must(t, err)
		must(t, os.WriteFile(s.inputs[0].Path, slices.Concat(encoded, block), 0o600))
		c.offset, c.size = 0, int32(len(encoded)+len(block))
		got, held, err := takeAll(in, field)
		_, isBlamed := errors.AsType[*InputError](err)
		if isBlamed != (name == "damaged") || (!isBlamed && (!held || !in.fields[field].equal(&got, &want))) {
			t.Errorf("%s: it was held: %t, with the error %v", name, held, err)
		}
	}
}
