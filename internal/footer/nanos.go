package footer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// cutsNanos reports whether DuckDB reads any of the fields in a coarser unit than it is stored in.
func cutsNanos(fields []Field) bool {
	return slices.ContainsFunc(fields, func(f Field) bool {
		return f.Unit == time.Nanosecond && f.Type != "timestamp_ns" || cutsNanos(f.Children)
	})
}

// CheckNanos refuses a file with digits of a second that DuckDB would drop as it reads, so another reader looks. name is for messages.
func (f *Footer) CheckNanos(ctx context.Context, store *storage.Client, path, name string) error {
	if !cutsNanos(f.Fields) {
		return nil
	}
	const readAhead = 1 << 20
	file, err := pq.OpenFile(ranges{ctx, store, path}, f.Size,
		pq.SkipPageIndex(true), pq.SkipBloomFilters(true), pq.ReadBufferSize(readAhead))
	if err != nil {
		return fmt.Errorf("read the times in %s: %w", name, err)
	}
	for _, names := range file.Schema().Columns() {
		leaf, _ := file.Schema().Lookup(names...)
		if !losesNanos(leaf.Node.Type()) {
			continue
		}
		for _, group := range file.RowGroups() {
			fine, err := hasNanos(group.ColumnChunks()[leaf.ColumnIndex])
			if err != nil {
				return fmt.Errorf("read the times in %s: %w", name, err)
			}
			if fine {
				return problem.New("column %q of %s holds times finer than a microsecond, "+
					"which DuckDB reads only from timestamps without a zone", names[0], name).
					Hint("write the column as such a timestamp, or round it to microseconds")
			}
		}
	}
	return nil
}

func losesNanos(kind pq.Type) bool {
	logical := kind.LogicalType()
	if kind.Kind() != pq.Int64 || logical == nil {
		return kind.Kind() == pq.Int96
	}
	switch t := logical.Value.(type) {
	case *format.TimeType:
		return isNanos(t.Unit)
	case *format.TimestampType:
		return isNanos(t.Unit) && t.IsAdjustedToUTC
	}
	return false
}

func isNanos(unit format.TimeUnit) bool {
	_, nanos := unit.Value.(*format.NanoSeconds)
	return nanos
}

func hasNanos(chunk pq.ColumnChunk) (bool, error) {
	reader := pq.NewColumnChunkValueReader(chunk)
	defer reader.Close()
	values := make([]pq.Value, 1024)
	for {
		n, err := reader.ReadValues(values)
		if slices.ContainsFunc(values[:n], func(v pq.Value) bool { return nanosOf(v)%int64(time.Microsecond) != 0 }) {
			return true, nil
		}
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
	}
}

func nanosOf(v pq.Value) int64 {
	switch {
	case v.IsNull():
		return 0
	case v.Kind() == pq.Int96: // the time of day, and then the day
		return v.Int96().Int64()
	}
	return v.Int64()
}

// ranges is a file as an io.ReaderAt.
type ranges struct {
	ctx   context.Context
	store *storage.Client
	path  string
}

func (r ranges) ReadAt(into []byte, offset int64) (int, error) {
	if len(into) == 0 {
		return 0, nil
	}
	data, err := r.store.ReadRange(r.ctx, r.path, offset, int64(len(into)))
	return copy(into, data), err
}
