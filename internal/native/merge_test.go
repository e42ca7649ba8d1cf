package native

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakectl/lakectl/internal/catalog"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sample writes so many rows with the values of each, and returns a spec to merge them by.
func sample(t testing.TB, rows int, kind string, values func(row int) []any) (Input, Spec) {
	spec := Spec{Limits: LimitsFor(1<<30, 1, t.TempDir())}
	for i := range values(0) {
		spec.Columns = append(spec.Columns, Column{ID: int64(i + 1), Name: fmt.Sprint("c", i), Type: kind})
	}
	all := make([]Row, rows)
	for i := range all {
		all[i] = Row{ID: int64(i), Values: values(i)}
	}
	path := filepath.Join(t.TempDir(), "in.parquet")
	written, err := Write(spec, Output{Path: path}, slices.Values(all))
	must(t, err)
	return Input{Path: path, Rows: written.Rows, FirstRow: catalog.Some(0), Snapshot: catalog.Some(0)}, spec
}

func always(values ...any) func(int) []any { return func(int) []any { return values } }

func inspect(t testing.TB, spec Spec, work Work, inputs ...Input) *Inspection {
	inspection, err := Inspect(t.Context(), spec, inputs, work)
	must(t, err)
	return inspection
}

func allocatedBy(work func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func TestManyColumnsAreMergedWithinTheLimit(t *testing.T) {
	const memory = 16 << 20
	repeated := always(slices.Repeat([]any{strings.Repeat("x", 64)}, 30)...)
	distinct := func(row int) []any { return slices.Repeat([]any{int64(row) * 0x123456789abcd}, 120) }
	for name, test := range map[string]struct {
		kind   string
		values func(int) []any
		keys   []SortKey
	}{
		"repeated text": {"varchar", repeated, nil},
		"wide":          {"int64", distinct, nil},
		"sorted":        {"int64", distinct, []SortKey{{Column: 1, Descending: true}}},
	} {
		input, spec := sample(t, minCopiedRows, test.kind, test.values)
		spec.Limits = LimitsFor(memory, 1, spec.TempDir)
		inspection := inspect(t, spec, Work{SortBy: test.keys}, input)
		if took := allocatedBy(func() {
			_, err := inspection.Merge(t.Context(), []Output{{Path: input.Path + ".merged", RowIDs: true, SortBy: test.keys}}, nil)
			must(t, err)
		}); took > 2*memory { // of which half may be garbage
			t.Errorf("%s: it took %d bytes", name, took)
		}
	}
}

func TestValuesThatOutgrowTheLimitAreFoundBeforehand(t *testing.T) {
	for _, rows := range []int{minCopiedRows, minCopiedRows - 1} { // kept as it is, and joined with others
		input, spec := sample(t, rows, "varchar", func(row int) []any { return []any{fmt.Sprintf("%256d", row)} }) // 8 MB
		for memory, fits := range map[int64]bool{8 << 20: false, 128 << 20: true} {
			spec.Limits = LimitsFor(memory, 1, spec.TempDir)
			if result := inspect(t, spec, Work{}, input); (result.Unsupported == "") != fits {
				t.Errorf("%d rows in %d bytes of memory: misfit %q", rows, memory, result.Unsupported)
			}
		}
	}
}

func TestAColumnLargerThanTheMemoryIsSortedInSweeps(t *testing.T) {
	const rows, files = 500, 40
	text := func(row int) string { return fmt.Sprintf("%500d", row%(rows/2)) }
	input, spec := sample(t, rows, "varchar", func(row int) []any { return []any{fmt.Sprintf("%03d", row*7%rows), text(row), nil} })
	spec.Limits = LimitsFor(2<<20, 2, spec.TempDir)
	inputs := slices.Repeat([]Input{input}, files)
	for i := range inputs {
		inputs[i].FirstRow.V = int64(i * rows)
	}
	output := Output{Path: input.Path + "1", RowIDs: true, SortBy: []SortKey{{Column: 1}}}
	inspection := inspect(t, spec, Work{SortBy: output.SortBy}, inputs...)
	if sweeps := inspection.schedule().sweeps; sweeps < 3 {
		t.Fatalf("it takes %d sweeps: %s", sweeps, inspection.Unsupported)
	}
	_, err := inspection.Merge(t.Context(), []Output{output}, []uint32{0, 777})
	must(t, err)
	db, err := sql.Open("duckdb", "")
	must(t, err)
	defer db.Close()
	var same bool
	must(t, db.QueryRowContext(t.Context(), `
		SELECT (SELECT list((c0, c1, c2, `+RowIDColumn+`) ORDER BY file_row_number) FROM read_parquet($2)) IS NOT DISTINCT FROM
		       (SELECT list((c0, c1, c2, id) ORDER BY c0, id)
		        FROM (SELECT *, 500 * file + file_row_number AS id FROM read_parquet($1), range(40) r(file)) WHERE id NOT IN (0, 777))`,
		input.Path, output.Path).Scan(&same))
	if !same {
		t.Error("the rows differ from those that DuckDB sorts")
	}
}

func TestLongValuesThatSortTogetherAreSpreadOverRowGroups(t *testing.T) {
	const rows, files, long = 500, 20, 8000
	input, spec := sample(t, rows, "varchar", func(row int) []any {
		if row%20 == 0 {
			return []any{"first", fmt.Sprintf("%*d", long, row)}
		}
		return []any{"later", ""}
	})
	spec.Limits, spec.Compression = LimitsFor(4<<20, 1, spec.TempDir), "uncompressed"
	output := Output{Path: input.Path + "1", RowIDs: true, SortBy: []SortKey{{Column: 1}}}
	inputs := slices.Repeat([]Input{input}, files)
	written, err := inspect(t, spec, Work{SortBy: output.SortBy}, inputs...).Merge(t.Context(), []Output{output}, nil)
	must(t, err)
	input.Path, input.Rows = output.Path, written[0].Rows
	// Equal texts have a dictionary, so the rows tell how much a group held before.
	if first := inspect(t, spec, Work{}, input).inputs[0].groups[0]; first.rows()*long > spec.GroupBytes {
		t.Errorf("the first row group has %d rows", first.rows())
	}
}

func TestLongTextThatNeverRepeatsGetsNoDictionary(t *testing.T) {
	l, err := newLayout(Spec{Columns: []Column{{ID: 1, Type: "varchar"}}, Limits: Limits{GroupBytes: 1 << 10}})
	must(t, err)
	var v vector
	for i := range 1000 {
		v.addValue(&l.fields[0], fmt.Sprintf("%100d", i))
	}
	e := newEncoder(l)
	c, err := e.encode(&l.fields[0], &v)
	if err != nil || slices.ContainsFunc(c.meta.Encoding, isIndexed) {
		t.Errorf("the encodings are %v, and the error %v", c.meta.Encoding, err)
	}
}

func TestALongValueAmongManyOthersIsNotSpelledOutForEachRow(t *testing.T) {
	long, spec := sample(t, 1000, "varchar", always(strings.Repeat("x", 20_000)))
	short, _ := sample(t, 5000, "varchar", func(row int) []any { return []any{fmt.Sprint(row)} })
	spec.Compression, spec.GroupBytes = "uncompressed", 1<<20
	written, err := inspect(t, spec, Work{}, long, short).Merge(t.Context(), []Output{{Path: long.Path + "1", RowIDs: true}}, nil)
	must(t, err)
	if written[0].Size > 1<<20 {
		t.Errorf("the file has %d bytes", written[0].Size)
	}
}

func TestRowsThatAreNotSelectedExactlyOnceAreRefused(t *testing.T) {
	input, spec := sample(t, 3, "int64", always(int64(7)))
	for name, lists := range map[string][2][]uint32{"twice": {{0, 1}, {1}}, "never": {{0}, {2}}, "unknown": {{0, 1}, {3}}} {
		output := Output{Path: input.Path + name, RowIDs: true, Rows: lists[0]}
		_, err := inspect(t, spec, Work{}, input).Merge(t.Context(), []Output{output}, lists[1])
		if !errors.Is(err, errSelection) {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}

func TestARowThatIsGatheredWrongIsNoticed(t *testing.T) {
	l, err := newLayout(Spec{Columns: []Column{{ID: 1, Type: "list", Children: []Column{{ID: 2, Type: "int8"}}}}})
	must(t, err)
	f := &l.fields[0]
	// [1, 2], NULL and [3]
	sound := vector{definitions: []byte{3, 3, 0, 3}, repetitions: []byte{0, 1, 0, 0}, data: []byte{1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0}}
	want := f.digest(&sound, nil, 0)
	for name, change := range map[string]func(v *vector) []uint32{
		"another number":   func(*vector) []uint32 { return []uint32{2, 1, 0} },
		"another value":    func(v *vector) []uint32 { v.data[8] = 4; return nil },
		"elements swapped": func(v *vector) []uint32 { v.data[0], v.data[4] = 2, 1; return nil },
		"empty for NULL":   func(v *vector) []uint32 { v.definitions[2] = 1; return nil },
		"another row":      func(v *vector) []uint32 { v.repetitions[1], v.repetitions[3] = 0, 1; return nil },
	} {
		var v vector
		v.addAll(f, &sound)
		if numbers := change(&v); f.digest(&v, numbers, 0) == want {
			t.Errorf("%s has the same digest", name)
		}
	}
}

func TestValuesWithoutNullsThatAreGatheredWrongAreNoticed(t *testing.T) {
	from := []byte{1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0}
	for want, data := range map[bool][]byte{true: {1, 0, 0, 0, 3, 0, 0, 0}, false: {1, 0, 0, 0, 2, 0, 0, 0}} {
		if equalAt(data, from, 4, []uint32{10, 12}, 10) != want {
			t.Errorf("%v is taken for the rows 0 and 2: %t", data, !want)
		}
	}
	for name, rows := range map[string][]uint32{"once": {11}, "twice": {12}, "never": {}} {
		if cover([]share{{rows: []uint32{10, 12}}, {rows: rows}}, span{10, 13}) != (name == "once") {
			t.Errorf("a row that is there %s is misjudged", name)
		}
	}
}

func TestWorkersWaitForASlowDisk(t *testing.T) {
	input, spec := sample(t, 1, "int64", always(int64(7)))
	// The last input appears once all goroutines are at rest, so a worker that ran ahead fails.
	inputs, late := slices.Repeat([]Input{input}, 20), input.Path+".late"
	in := inspect(t, spec, Work{}, inputs...)
	in.inputs[19].Path = late
	s := &selection{outputs: []Output{{RowIDs: true}}}
	start := func() groupMaker {
		j := newJoiner(in, s, []*file{{Output: s.outputs[0]}})
		return func(ctx context.Context, nth int) ([]group, error) {
			return j.join(ctx, batch{groups: []*inputGroup{&in.inputs[nth].groups[0]}, span: in.inputs[nth].span})
		}
	}
	synctest.Test(t, func(t *testing.T) {
		disk, done, stored := make(chan struct{}), make(chan error), 0
		go func() {
			store := func(g group) error { <-disk; stored += g.rows; return nil }
			done <- makeInOrder(t.Context(), 2, len(inputs), start, store)
		}()
		synctest.Wait()
		must(t, os.Link(input.Path, late))
		close(disk)
		if err := <-done; err != nil || stored != len(inputs) {
			t.Errorf("stored %d rows, with the error %v", stored, err)
		}
	})
}

func TestAnAbsurdRunIsRefusedUnread(t *testing.T) {
	const absurd = 100_000_000
	l, err := newLayout(Spec{})
	must(t, err)
	f := &l.fields[0]
	run := append(binary.AppendUvarint(nil, absurd<<1), 1)
	oneValue := []byte{2, 0, 0, 0, 1 << 1, 1}
	for name, test := range map[string]struct {
		page     []byte
		encoding format.Encoding
	}{
		"of levels":  {append(littleEndian.AppendUint32(nil, uint32(len(run))), run...), format.RLEDictionary},
		"of indexes": {slices.Concat(oneValue, []byte{1}, run), format.RLEDictionary},
		"of deltas":  {append(binary.AppendUvarint(slices.Concat(oneValue, []byte{0x80, 1, 4}), absurd), 0), format.DeltaBinaryPacked},
	} {
		for _, stated := range []int32{1, absurd} {
			header, err := thrift.Marshal(&protocol, &format.PageHeader{
				UncompressedPageSize: int32(len(test.page)), CompressedPageSize: int32(len(test.page)),
				DataPageHeader: thrift.New(format.DataPageHeader{
					NumValues: stated, Encoding: test.encoding, DefinitionLevelEncoding: format.RLE,
				}),
			})
			must(t, err)
			d := decoder{maxBytes: 1 << 20}
			if took := allocatedBy(func() {
				err = recovering(func() error {
					return d.decode(&vector{}, f, &f.ownStorage, format.Uncompressed, append(header, test.page...), 1, 1)
				})
			}); took > int64(d.maxBytes) || err == nil {
				t.Errorf("a run %s in a page of %d took %d bytes, with the error %v", name, stated, took, err)
			}
		}
	}
}
