package native

import (
	"context"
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

// sample writes so many rows with the same values, and returns a spec to merge them by.
func sample(t testing.TB, rows int, kind string, values ...any) (Input, Spec) {
	spec := Spec{Limits: LimitsFor(1<<30, 1)}
	spec.GroupBytes *= 2 // for one row group
	for i := range values {
		spec.Columns = append(spec.Columns, Column{ID: int64(i + 1), Name: fmt.Sprint("c", i), Type: kind})
	}
	all := make([]Row, rows)
	for i := range all {
		all[i] = Row{ID: int64(i), Values: values}
	}
	path := filepath.Join(t.TempDir(), "in.parquet")
	written, err := Write(path, spec, all)
	must(t, err)
	return Input{Path: path, Rows: written.Rows, Size: written.Size, FirstRow: catalog.Some(0), Snapshot: catalog.Some(0)}, spec
}

func allocatedBy(work func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}

func TestManyColumnsOfRepeatedTextAreMergedWithinTheLimit(t *testing.T) {
	const memory = 32 << 20
	input, spec := sample(t, minCopiedRows, "varchar", slices.Repeat([]any{strings.Repeat("x", 64)}, 30)...)
	spec.Limits = LimitsFor(memory, 1)
	if took := allocatedBy(func() {
		_, err := Merge(t.Context(), input.Path+".merged", spec, []Input{input})
		must(t, err)
	}); took > memory {
		t.Errorf("a file of %d bytes took %d", input.Size, took)
	}
}

func TestValuesThatOutgrowTheLimitAreFoundBeforehand(t *testing.T) {
	for _, rows := range []int{minCopiedRows, minCopiedRows - 1} { // kept as it is, and joined with others
		// The dictionary makes the file tiny, and its values take 8 MB.
		input, spec := sample(t, rows, "varchar", strings.Repeat("x", 256))
		for memory, results := range map[int64]bool{16 << 20: false, 128 << 20: true} {
			spec.Limits = LimitsFor(memory, 1)
			result, err := Inspect(t.Context(), spec, []Input{input})
			must(t, err)
			if (result.Unsupported == "") != results {
				t.Errorf("%d rows in %d bytes of memory: misfit %q", rows, memory, result.Unsupported)
			}
		}
	}
}

func TestWorkersWaitForASlowDisk(t *testing.T) {
	input, spec := sample(t, 1, "int64", int64(7))
	spec.RowIDs, spec.Workers, input.Size = true, 2, int64(spec.GroupBytes) // so that each is a batch
	l, err := newLayout(spec)
	must(t, err)
	// The last input appears once all goroutines are at rest, so a worker that ran ahead fails.
	inputs, late := slices.Repeat([]Input{input}, 20), input.Path+".late"
	inputs[19].Path = late
	synctest.Test(t, func(t *testing.T) {
		disk, done, stored := make(chan struct{}), make(chan error), 0
		go func() {
			done <- mergeBatches(t.Context(), l, splitBatches(l, inputs), func(g group) error { <-disk; stored += g.rows; return nil })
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
	run := append(binary.AppendUvarint(nil, absurd<<1), 1)
	for name, page := range map[string][]byte{
		"of levels":  append(littleEndian.AppendUint32(nil, uint32(len(run))), run...),
		"of indexes": append([]byte{2, 0, 0, 0, 1 << 1, 1, 1}, run...),
	} {
		for _, stated := range []int32{1, absurd} {
			header, err := thrift.Marshal(&protocol, &format.PageHeader{
				UncompressedPageSize: int32(len(page)), CompressedPageSize: int32(len(page)),
				DataPageHeader: thrift.New(format.DataPageHeader{
					NumValues: stated, Encoding: format.RLEDictionary, DefinitionLevelEncoding: format.RLE,
				}),
			})
			must(t, err)
			d := decoder{maxBytes: 1 << 20}
			if took := allocatedBy(func() {
				err = recovering(func() error {
					return d.decode(&vector{}, &rowIDs, &format.ColumnMetaData{NumValues: 1}, append(header, page...))
				})
			}); took > int64(d.maxBytes) || err == nil {
				t.Errorf("a run %s in a page of %d took %d bytes, with the error %v", name, stated, took, err)
			}
		}
	}
}

// FuzzMerge expects any input to be refused, or merged into a file that can be merged again.
func FuzzMerge(f *testing.F) {
	input, spec := sample(f, 20, "varchar", "a", nil)
	sound, err := os.ReadFile(input.Path)
	must(f, err)
	f.Add(sound, false)
	f.Add(sound, true)
	f.Fuzz(func(t *testing.T, content []byte, copied bool) {
		input, spec := input, spec
		input.Path, spec.GroupBytes = filepath.Join(t.TempDir(), "f"), 1<<20
		if copied {
			spec.GroupBytes = 300
		}
		must(t, os.WriteFile(input.Path, content, 0o600))
		result, err := Inspect(t.Context(), spec, []Input{input})
		must(t, err)
		if result.Unsupported != "" && !slices.Equal(content, sound) {
			return
		}
		_, err = Merge(t.Context(), input.Path+"1", spec, []Input{input})
		if _, damaged := errors.AsType[*InputError](err); damaged && !slices.Equal(content, sound) {
			return
		}
		must(t, err)
		input.Path, spec.GroupBytes = input.Path+"1", 1<<20
		_, err = Merge(context.Background(), input.Path+"2", spec, []Input{input})
		must(t, err)
	})
}
