package migrate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
)

// checkShape refuses columns that the extension could not load, which would make the whole lake unreadable.
func (j *tableJob) checkShape(ctx context.Context, shape *foreign.Shape) error {
	if err := j.checkColumns(shape.Columns, nil, -1, map[int64]bool{}); err != nil {
		return err
	}
	for _, c := range catalog.Flatten(foreign.ToCatalog(shape.Columns)) {
		if !c.InitialDefault.Valid && !c.Default.Valid || c.DefaultType == "expression" {
			continue
		}
		var valid bool
		query := fmt.Sprintf("SELECT bool_and(TRY_CAST(v AS %s) IS NOT NULL) FROM unnest([%s]) t(v)", c.SQLType(),
			engine.Literals([]string{cmp.Or(c.InitialDefault, c.Default).String, cmp.Or(c.Default, c.InitialDefault).String}))
		if err := j.session.Conn().Get(ctx, query, &valid); err != nil {
			return err
		}
		if !valid || strings.ContainsRune(c.InitialDefault.String+c.Default.String, 0) {
			return problem.New("the default of column %q is not a value of type %s", c.Name, c.Type).
				Hint("correct the default in the source")
		}
	}
	return nil
}

func (j *tableJob) checkColumns(columns []foreign.Column, path []string, parent int64, ids map[int64]bool) error {
	if len(columns) == 0 {
		return problem.New("%s has no fields, which DuckLake does not allow", cmp.Or(catalog.DisplayName(path...), "the table")).
			Hint("add a column in the source")
	}
	if len(path) > foreign.MaxDepth {
		return problem.New("the types of column %s nest more than %d deep", catalog.DisplayName(path[0]), foreign.MaxDepth).
			Hint("flatten or drop the column in the source")
	}
	names := map[string]bool{}
	for _, c := range columns {
		below := append(slices.Clone(path), c.Name)
		name := catalog.DisplayName(below...)
		switch {
		case c.Unsupported != "":
			return problem.New("column %s has %s, which DuckLake has no equal for", name, c.Unsupported).
				Hint("convert or drop the column in the source")
		case names[engine.FoldName(c.Name)]:
			return problem.New("column %s differs from another only in case, which DuckDB does not tell apart", name).
				Hint("rename one in the source")
		case c.Name == "" || strings.ContainsRune(c.Name, 0) || j.format().IsInternalColumn(c.Name):
			return problem.New("DuckLake does not allow the column name %s", name).Hint("rename it in the source")
		case ids[c.ID] || c.ID < 0 || c.ID > math.MaxInt32-1000:
			return problem.New("column %s has the field id %d, which is taken or out of range", name, c.ID).
				Hint("repair the source's schema")
		case len(c.Children) > 0 && c.ID < parent:
			return problem.New("nested column %s has a lower field id than its parent, which the DuckLake extension cannot load", name).
				Hint("copy the table's rows with `lakectl exec \"CREATE TABLE ... AS\"` instead")
		}
		names[engine.FoldName(c.Name)], ids[c.ID] = true, true
		if len(c.Children) > 0 || c.Type == "struct" {
			if err := j.checkColumns(c.Children, below, c.ID, ids); err != nil {
				return err
			}
		}
	}
	return nil
}

// orderByID follows the extension, which numbers a column by its id whenever it alters it.
func orderByID(columns []catalog.Column) {
	ascending := slices.IsSortedFunc(columns, func(a, b catalog.Column) int { return cmp.Compare(a.ID, b.ID) })
	for i := range columns {
		if ascending {
			columns[i].Order = columns[i].ID
		}
		orderByID(columns[i].Children)
	}
}

// takesEpochs reports whether times are partitioned by units since 1970. A table that has had calendar keys
// keeps them after its lake's upgrade: fewer keys would move a bucket to another index, where its files have none.
func (j *tableJob) takesEpochs() bool {
	// Each of the source's transforms becomes calendar keys from the year down.
	hasCalendarKey := func(p catalog.Partitioning) bool {
		return slices.ContainsFunc(p.Keys, func(key catalog.PartitionKey) bool { return key.Transform == "year" })
	}
	keepsCalendar := j.existing != nil && slices.ContainsFunc(j.existing.history.Partitionings, hasCalendarKey)
	return j.format().HasTransform("epoch_day") && !keepsCalendar
}

// fileCounts counts the live files by what decides whether a definition is safe for them.
type fileCounts struct {
	files       int
	partitioned map[placedKey]int
	having      map[int64]int // by each sort column that the table had when they were added
}

// placedKey is a partition key and its index, by which alone the extension looks a bucket value up.
type placedKey struct {
	index int
	key   catalog.PartitionKey
}

func (c *fileCounts) lacksBucket(keys []catalog.PartitionKey) bool {
	for i, key := range keys {
		if key.IsBucket() && c.partitioned[placedKey{i, key}] != c.files {
			return true
		}
	}
	return false
}

func (c *fileCounts) count(e *fileEntry, sorted []foreign.SortKey, change int) {
	c.files += change
	for i, key := range e.partition {
		c.partitioned[placedKey{i, key}] += change
	}
	for _, key := range sorted {
		if slices.ContainsFunc(e.columns, func(column catalog.Column) bool { return column.ID == key.ColumnID }) {
			c.having[key.ColumnID] += change
		}
	}
}

// planTableDefinitions gives each step as much of its shape as is safe for the files then live.
func (j *tableJob) planTableDefinitions() {
	begin, end := make([][]*fileEntry, len(j.steps)), make([][]*fileEntry, len(j.steps))
	for _, e := range j.entries {
		if !e.Empty() {
			begin[e.Begin] = append(begin[e.Begin], e)
		}
		if !e.Empty() && e.End != foreign.Forever {
			end[e.End] = append(end[e.End], e)
		}
	}
	sorted := j.steps[len(j.steps)-1].Shape.Sort
	live := fileCounts{partitioned: map[placedKey]int{}, having: map[int64]int{}}
	bases := map[*foreign.Shape]*catalog.Definition{}
	var previous *catalog.Definition
	for i := range j.steps {
		shape := j.steps[i].Shape
		if bases[shape] == nil {
			bases[shape] = baseDefinition(shape)
		}
		d := *bases[shape]
		for _, e := range end[i] {
			live.count(e, sorted, -1)
		}
		for _, e := range begin[i] {
			if !e.registered {
				e.columns = d.Columns
			}
			live.count(e, sorted, +1)
		}
		j.restrict(&d, shape, live, i == len(j.steps)-1)
		sameShape := previous != nil && shape == j.steps[i-1].Shape
		if !sameShape || !slices.Equal(d.Partition, previous.Partition) || len(d.Sort) != len(previous.Sort) {
			previous = &d
		}
		j.steps[i].definition = previous
	}
}

func baseDefinition(shape *foreign.Shape) *catalog.Definition {
	d := &catalog.Definition{
		Columns:   foreign.ToCatalog(shape.Columns),
		Comments:  map[int64]string{catalog.WholeTable: shape.Comment},
		Partition: shape.Partition,
	}
	orderByID(d.Columns)
	for _, c := range shape.Columns {
		d.Comments[c.ID] = c.Comment
	}
	maps.DeleteFunc(d.Comments, func(_ int64, comment string) bool { return comment == "" || strings.ContainsRune(comment, 0) })
	return d
}

func (j *tableJob) restrict(d *catalog.Definition, shape *foreign.Shape, live fileCounts, last bool) {
	// Equality filters skip every file that lacks the right bucket value.
	if live.lacksBucket(d.Partition) {
		d.Partition = slices.DeleteFunc(slices.Clone(d.Partition), catalog.PartitionKey.IsBucket)
		if last {
			j.note("partitioning by bucket is dropped, since files of an earlier partition spec would go missing from filtered queries")
		}
	}
	// The extension's compaction fails on files that are older than a sort column.
	for _, key := range shape.Sort {
		column, _ := foreign.Find(shape.Columns, key.ColumnID)
		if live.having[key.ColumnID] != live.files {
			if last {
				j.note("the sort order stops before %q, "+
					"since the DuckLake extension cannot compact files that are older than a sort column", column.Name)
			}
			break
		}
		d.Sort = append(d.Sort, catalog.SortKey{
			Expression: engine.Ident(column.Name), Descending: key.Descending, NullsFirst: key.NullsFirst,
		})
	}
	if last && slices.ContainsFunc(shape.Columns, func(c foreign.Column) bool { return hasComment(c.Children) }) {
		j.note("comments on nested fields are dropped")
	}
}

func hasComment(columns []foreign.Column) bool {
	return slices.ContainsFunc(columns, func(c foreign.Column) bool { return c.Comment != "" || hasComment(c.Children) })
}
