package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/read"
)

const (
	footersAtOnce = 32
	// rowsPerScan bounds what is sorted at once to see whether files are in order.
	rowsPerScan = 4 << 20
)

// examine finds whether a table's sort order applies, and for a rewrite looks into the files of which the catalog does not tell enough.
// A file that cannot be read counts as outdated, so that its task reports why, and fails no other table.
func (v *Surveyor) examine(ctx context.Context, s *read.TableState) error {
	versionOf := s.Table.VersionOf()
	byVersion := map[int64][]catalog.DataFile{}
	for _, file := range s.Files {
		if s.Goal.Excluded[file.ID] == "" {
			version := versionOf(file.DataFile)
			byVersion[version] = append(byVersion[version], file.DataFile)
		}
	}
	s.Goal.Outdated, s.Goal.Unsortable = v.outdated, map[int64]error{}
	for version, files := range byVersion {
		if s.Table.Writing.Format.CheckRewrite(s.Table.Columns.At(version)) != nil {
			continue
		}
		if err := v.bindSortOrder(ctx, s.Table, version); err != nil {
			s.Goal.Unsortable[version] = err
		}
		doubtful := slices.DeleteFunc(files, func(file catalog.DataFile) bool {
			_, seen := v.outdated[file.ID]
			return !v.Rewrite || seen || file.ID >= v.nextFile || file.Rows == 0 || s.Goal.OutdatedByCatalog(file, version)
		})
		if err := v.lookInto(ctx, s, version, doubtful); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// bindSortOrder says why rows with the columns of a snapshot cannot be sorted, or is nil.
func (v *Surveyor) bindSortOrder(ctx context.Context, t *plan.Table, version int64) error {
	if len(t.SortOrder) == 0 {
		return nil
	}
	columns := t.Columns.At(version)
	values := make([]string, len(columns))
	for i, column := range columns {
		values[i] = "NULL::" + column.SQLType() + " AS " + datafile.Name(column)
	}
	if err := v.session.Conn().Exec(ctx, "DESCRIBE FROM "+t.Keyed(columns, "(SELECT "+strings.Join(values, ", ")+")").From); err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return errors.New(cause)
	}
	return nil
}

func (v *Surveyor) lookInto(ctx context.Context, s *read.TableState, version int64, files []catalog.DataFile) error {
	if len(files) == 0 {
		return nil
	}
	v.readFooters(ctx, s.Table.Writing.Parquet, files)
	if len(s.Table.SortOrder) == 0 || s.Goal.Unsortable[version] != nil {
		return nil
	}
	files = slices.DeleteFunc(files, func(file catalog.DataFile) bool {
		return v.outdated[file.ID] || file.Rows < 2 || s.Goal.Layout.SortedByMaintenance(file)
	})
	reader := datafile.New(v.session.Conn(), v.session.Storage)
	defer reader.Close()
	for len(files) > 0 {
		var count, rows int64
		for count < min(int64(len(files)), datafile.FilesPerScan) && rows < rowsPerScan {
			rows += files[count].Rows
			count++
		}
		source := datafile.Source{Columns: s.Table.Columns.At(version), Mappings: s.Table.Mappings, Files: files[:count]}
		if err := v.readKeys(ctx, reader, s.Table, source); err != nil {
			return err
		}
		files = files[count:]
	}
	return nil
}

func (v *Surveyor) readFooters(ctx context.Context, options catalog.ParquetOptions, files []catalog.DataFile) {
	differs := make([]bool, len(files))
	if options.Compression+options.Version+options.RowGroupSize != "" {
		var group errgroup.Group
		group.SetLimit(footersAtOnce)
		for i, file := range files {
			group.Go(func() error {
				described, err := footer.ReadWithKey(ctx, v.session.Storage, file.Path, file.Key)
				differs[i] = err != nil || !hasOptions(described, options)
				return nil
			})
		}
		_ = group.Wait() // none fails
	}
	for i, file := range files {
		v.outdated[file.ID] = differs[i]
	}
}

// hasOptions goes only by the options that are set. A footer does not show the level of compression, or a limit in bytes.
func hasOptions(file *footer.Footer, options catalog.ParquetOptions) bool {
	codec := strings.TrimSuffix(strings.ToLower(options.Compression), "_raw")
	if codec != "" && !slices.Equal(file.Codecs, []string{codec}) {
		return false
	}
	if options.Version != "" && !strings.EqualFold(options.Version, fmt.Sprint("V", file.Version)) {
		return false
	}
	rows, err := strconv.ParseInt(options.RowGroupSize, 10, 64)
	if err != nil {
		return true
	}
	// DuckDB fills row groups by whole vectors, and joins what its threads have left over.
	const vector, slack = 2048, 2
	tooLarge := file.LargestRowGroup/slack > rows+vector
	tooSmall := file.RowGroups > 1 && file.LargestRowGroup < rows/slack && options.RowGroupBytes == ""
	return !tooLarge && !tooSmall
}

// readKeys marks the files whose rows are not in the sort order. It reads only the columns that the keys need.
func (v *Surveyor) readKeys(ctx context.Context, reader *datafile.Files, t *plan.Table, source datafile.Source) error {
	unsorted, err := v.unsorted(ctx, reader, t, source)
	switch half := len(source.Files) / 2; {
	case err == nil:
	case ctx.Err() != nil || v.session.Engine.Broken(ctx):
		return err
	case half == 0:
		unsorted = catalog.FileIDs(source.Files)
	default:
		first, second := source, source
		first.Files, second.Files = source.Files[:half], source.Files[half:]
		return errors.Join(v.readKeys(ctx, reader, t, first), v.readKeys(ctx, reader, t, second))
	}
	for _, id := range unsorted {
		v.outdated[id] = true
	}
	return nil
}

func (v *Surveyor) unsorted(ctx context.Context, reader *datafile.Files, t *plan.Table, source datafile.Source) ([]int64, error) {
	var paths []string
	for _, file := range source.Files {
		paths = append(paths, file.Path)
	}
	if err := v.session.Reach(ctx, paths...); err != nil {
		return nil, err
	}
	reader.Reset()
	scan, err := reader.Scan(ctx, source)
	if err != nil {
		return nil, err
	}
	keyed := t.Keyed(source.Columns, scan)
	return engine.Column[int64](ctx, v.session.Conn(), fmt.Sprintf(`
		SELECT DISTINCT %s FROM %s
		QUALIFY row_number() OVER (PARTITION BY %[1]s ORDER BY %[3]s, %[4]s) - 1 <> %[4]s`,
		datafile.FileID, keyed.From, strings.Join(keyed.Order, ", "), datafile.Position))
}
