package migrate

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/pkg/migrate/internal/binding"
)

const keysTable = "temp.main.deleted_keys"

// readEqualities finds the rows that equality deletes name, with one join for each set of key columns.
func (j *tableJob) readEqualities(ctx context.Context, deletes []*deleteFile, files []*sourceFile) error {
	columns := binding.Supported(j.source.Columns)
	for _, set := range groupBy(deletes, func(d *deleteFile) string { return fmt.Sprint(d.Keys) }) {
		keys := set[0].Keys
		if err := j.loadKeys(ctx, columns, set); err != nil {
			return err
		}
		newest := map[string]int64{}
		for _, d := range set {
			newest[d.Group] = max(newest[d.Group], d.Sequence)
		}
		older := slices.DeleteFunc(slices.Clone(files), func(f *sourceFile) bool { return f.Sequence >= max(newest[""], newest[f.Group]) })
		for _, alike := range groupBy(older, func(f *sourceFile) *binding.Binding { return f.binding }) {
			for some := range slices.Chunk(alike, 4*filesPerQuery) {
				if err := j.joinKeys(ctx, columns, keys, some); err != nil {
					return err
				}
			}
		}
		if err := j.session.Conn().Exec(ctx, "DROP TABLE "+keysTable); err != nil {
			return err
		}
	}
	return nil
}

func (j *tableJob) loadKeys(ctx context.Context, columns []foreign.Column, deletes []*deleteFile) error {
	verb := "CREATE OR REPLACE TEMP TABLE " + keysTable + " AS "
	for _, alike := range groupBy(deletes, func(d *deleteFile) *binding.Binding { return d.binding }) {
		for some := range slices.Chunk(alike, filesPerQuery) {
			files := make([]*foreign.File, len(some))
			for i, d := range some {
				files[i] = &foreign.File{Life: d.Life, Path: d.Path, Sequence: d.Sequence, Group: d.Group}
			}
			if err := j.session.Conn().Exec(ctx, verb+scanKeys(some[0].binding, columns, some[0].Keys, files)); err != nil {
				return err
			}
			verb = "INSERT INTO " + keysTable + " "
		}
	}
	return nil
}

func (j *tableJob) joinKeys(ctx context.Context, columns []foreign.Column, keys []int64, some []*sourceFile) error {
	files := make([]*foreign.File, len(some))
	for i, f := range some {
		files[i] = f.File
	}
	var equal strings.Builder
	for i := range keys {
		fmt.Fprintf(&equal, "d.k%[1]d IS NOT DISTINCT FROM f.k%[1]d AND ", i)
	}
	// Of the deletes that end together, only the first to begin matters.
	query := fmt.Sprintf(`
		SELECT file, first, last, list(position ORDER BY position)
		FROM (
			SELECT f.file, f.position, d.last, min(d.first) AS first
			FROM (%s) f
			JOIN %s d ON %s d.sequence > f.sequence AND d.first < f.last AND d.last > f.first
			WHERE d.part IN ('', f.part)
			GROUP BY ALL
		)
		GROUP BY ALL`, scanKeys(some[0].binding, columns, keys, files), keysTable, equal.String())
	return j.session.Conn().Select(ctx, query, func(row engine.Row) error {
		var index int
		var life foreign.Life
		var rows positions
		if err := row.Scan(&index, &life.Begin, &life.End, &rows); err != nil {
			return err
		}
		some[index].addDeleted(life, foreign.Equality, rows.Bitmap)
		return nil
	})
}

// scanKeys selects each row's keys as k0, k1 and so on, and what decides whether a delete applies to it.
func scanKeys(b *binding.Binding, columns []foreign.Column, keys []int64, files []*foreign.File) string {
	perFile := func(kind string, value func(*foreign.File) string) string {
		values := make([]string, len(files))
		for i, f := range files {
			values[i] = value(f)
		}
		return "([" + strings.Join(values, ", ") + "]::" + kind + "[])[file_index::BIGINT + 1]"
	}
	selected := []string{
		"file_index::BIGINT AS file", "file_row_number AS position",
		perFile("BIGINT", func(f *foreign.File) string { return strconv.FormatInt(f.Sequence, 10) }) + " AS sequence",
		perFile("BIGINT", func(f *foreign.File) string { return strconv.Itoa(f.Begin) }) + " AS first",
		perFile("BIGINT", func(f *foreign.File) string { return strconv.Itoa(f.End) }) + " AS last",
		perFile("VARCHAR", func(f *foreign.File) string { return engine.Literal(f.Group) }) + " AS part",
	}
	for i, id := range keys {
		path := foreign.PathTo(columns, id)
		value, stored := b.Values[path[0].ID]
		if !stored {
			value = perFile(binding.SQLType(path[0]), func(f *foreign.File) string { return absentValue(f, path[0]) })
		}
		for depth, field := range path[1:] {
			at := slices.IndexFunc(path[depth].Children, func(c foreign.Column) bool { return c.ID == field.ID })
			value = fmt.Sprintf("struct_extract_at(%s, %d)", value, at+1)
		}
		selected = append(selected, fmt.Sprintf("%s AS k%d", value, i))
	}
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.Path
	}
	return "SELECT " + strings.Join(selected, ", ") + " FROM " + b.From(paths)
}

// absentValue is SQL for a column that the file does not store.
func absentValue(f *foreign.File, c foreign.Column) string {
	if constant, ok := f.Constants[c.ID]; ok {
		c.InitialDefault = constant
	}
	return datafile.InitialDefault(binding.DistinctNames(foreign.ToCatalog([]foreign.Column{c}))[0])
}

// groupBy splits items by a key, keeping the order in which the keys first appear.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, known := index[k]; !known {
			index[k] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}
