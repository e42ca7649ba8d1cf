package where

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/layout"
)

// boundsTable has a row for each file and column. What is not known is NULL.
const (
	boundsTable = "lakectl_bounds"

	fileID   = "_lakectl_file"
	columnID = "_lakectl_column"
	low      = "_lakectl_low"
	high     = "_lakectl_high"
	hasNull  = "_lakectl_has_null"
	hasValue = "_lakectl_has_value"
	// bucket is the one of so many buckets that the file's values fall in.
	bucket  = "_lakectl_bucket"
	buckets = "_lakectl_buckets"
)

// unitColumn has the file's partition value for one of calendarUnits.
func unitColumn(unit string) string { return "_lakectl_" + unit }

// Table is what a condition is held against.
type Table struct {
	catalog.Table
	catalog.Layouts
}

// Columns returns the ids of those whose statistics [Predicate.RulesOut] needs.
func (p *Predicate) Columns(t Table) []int64 { return slices.Sorted(maps.Keys(p.columns(t))) }

func (p *Predicate) columns(t Table) map[int64]catalog.Column {
	found := map[int64]catalog.Column{}
	var walk func(condition)
	walk = func(c condition) {
		if c.test != nil {
			if column, exists := t.column(c.test.column); exists {
				found[column.ID] = column
			}
		}
		for _, part := range slices.Concat(c.any, c.all) {
			walk(part)
		}
	}
	walk(p.root)
	return found
}

// column finds one without fields by a name that may start with the table's.
func (t Table) column(name []string) (catalog.Column, bool) {
	columns := t.Columns.At(catalog.Present)
	column, found := layout.ColumnNamed(name, columns)
	if !found && len(name) > 1 && engine.SameName(name[0], t.Name) {
		column, found = layout.ColumnNamed(name[1:], columns)
	}
	return column, found && len(column.Children) == 0
}

// RulesOut returns the ids of the files that cannot hold a row which meets the condition.
func (p *Predicate) RulesOut(ctx context.Context, conn *engine.Conn, t Table, files []catalog.DataFile) (map[int64]bool, error) {
	definitions := []string{
		fileID + " BIGINT", columnID + " BIGINT", low + " VARCHAR", high + " VARCHAR",
		hasNull + " BOOLEAN", hasValue + " BOOLEAN", bucket + " BIGINT", buckets + " BIGINT",
	}
	for _, unit := range calendarUnits {
		definitions = append(definitions, unitColumn(unit)+" BIGINT")
	}
	if err := conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+boundsTable+" ("+strings.Join(definitions, ", ")+")"); err != nil {
		return nil, err
	}
	j := judge{conn: conn, table: t, bucketed: map[int64]bool{}}
	var rows [][]any
	for _, column := range p.columns(t) {
		for _, file := range files {
			known := t.boundsOf(file, column)
			j.bucketed[column.ID] = j.bucketed[column.ID] || known.bucket.Valid
			rows = append(rows, known.row(file.ID))
		}
	}
	if err := conn.Insert(ctx, boundsTable, rows); err != nil {
		return nil, err
	}
	return j.rulesOut(ctx, p.root)
}

// bounds is what is known of a column in a file.
type bounds struct {
	catalog.ColumnStats
	bucket, buckets catalog.Optional
	units           map[string]catalog.Optional
}

func (t Table) boundsOf(file catalog.DataFile, column catalog.Column) bounds {
	b := bounds{ColumnStats: catalog.ColumnStats{ColumnID: column.ID}, units: map[string]catalog.Optional{}}
	if at := slices.IndexFunc(file.Stats, func(s catalog.ColumnStats) bool { return s.ColumnID == column.ID }); at >= 0 {
		b.ColumnStats = file.Stats[at]
	}
	if !column.Parent.Valid && b.Nulls == catalog.Some(file.Rows) {
		b.Values = catalog.Some(0)
	}
	if column.Contains("float32", "float64") && (b.HasNaN.Bool || !b.HasNaN.Valid) {
		b.Max = sql.NullString{} // NaN is the greatest, and bounds leave it out
	}
	at := slices.IndexFunc(t.Partitionings, func(p catalog.Partitioning) bool { return catalog.Some(p.ID) == file.PartitionID })
	if at >= 0 && len(t.Partitionings[at].Keys) == len(file.PartitionValues) {
		t.addPartitionValues(&b, file, t.Partitionings[at])
	}
	for _, bound := range []*sql.NullString{&b.Min, &b.Max} {
		if _, usable := catalog.CompareBounds(column.Type, *bound, *bound); !usable {
			*bound = sql.NullString{}
		}
	}
	return b
}

func (t Table) addPartitionValues(b *bounds, file catalog.DataFile, p catalog.Partitioning) {
	integer := func(text string) catalog.Optional {
		n, err := strconv.ParseInt(text, 10, 64)
		return catalog.Optional{V: n, Valid: err == nil}
	}
	for i, key := range p.Keys {
		value, transform := file.PartitionValues[i], strings.ToLower(key.Transform)
		switch {
		case key.ColumnID != b.ColumnID:
		case transform == "identity" && value.Valid:
			if !b.Min.Valid || !b.Max.Valid {
				b.Min, b.Max, b.Nulls = value, value, catalog.Some(0)
			}
		case transform == "identity":
			if !b.Min.Valid && !b.Values.Valid {
				b.Values = catalog.Some(0)
			}
		case key.IsBucket():
			hashedAsToday := t.BucketsOfFile(file.PartitionID, file.Begin)[i] == catalog.BucketsOf(p, t.Columns.At(catalog.Present))[i]
			if hashedAsToday {
				b.bucket, b.buckets = integer(value.String), integer(strings.Trim(transform, "bucket()"))
			}
		default:
			b.units[transform] = integer(value.String)
		}
	}
}

func (b bounds) row(file int64) []any {
	some := func(count catalog.Optional) sql.NullBool { return sql.NullBool{Bool: count.V > 0, Valid: count.Valid} }
	row := []any{file, b.ColumnID, b.Min, b.Max, some(b.Nulls), some(b.Values), b.bucket, b.buckets}
	for _, unit := range calendarUnits {
		row = append(row, b.units[unit])
	}
	return row
}

// judge holds conditions against boundsTable.
type judge struct {
	conn  *engine.Conn
	table Table
	// bucketed has the columns for which some file has a bucket.
	bucketed map[int64]bool
}

func (j judge) rulesOut(ctx context.Context, c condition) (map[int64]bool, error) {
	if c.test != nil {
		return j.fail(ctx, *c.test)
	}
	out := map[int64]bool{}
	for i, part := range slices.Concat(c.any, c.all) {
		byPart, err := j.rulesOut(ctx, part)
		switch {
		case err != nil:
			return nil, err
		case i > 0 && c.any != nil:
			maps.DeleteFunc(out, func(file int64, _ bool) bool { return !byPart[file] })
		default:
			maps.Copy(out, byPart)
		}
	}
	return out, nil
}

// fail returns the files in which no row passes a test.
func (j judge) fail(ctx context.Context, t test) (map[int64]bool, error) {
	column, exists := j.table.column(t.column)
	if !exists {
		return nil, nil
	}
	kind := bindableType(column)
	typed := fmt.Sprintf("(SELECT * REPLACE (TRY_CAST(%s AS %s) AS %[1]s, TRY_CAST(%[3]s AS %[2]s) AS %[3]s) FROM %s WHERE %s = %d)",
		low, kind, high, boundsTable, columnID, column.ID)
	query := fmt.Sprintf("SELECT %s FROM %s WHERE (%s) IS FALSE", fileID, typed, t.mayPass)
	switch {
	case t.exact != "":
		query = fmt.Sprintf(`
			SELECT %s FROM (SELECT %[1]s, if(%[2]s IS FALSE, NULL, %[3]s) AS %[4]s FROM %[5]s
			                WHERE %[2]s IS FALSE OR (%[3]s = %[6]s AND NOT %[7]s)) AS %[8]s
			WHERE (%[9]s) IS NOT TRUE`,
			fileID, hasValue, low, engine.Ident(column.Name), typed, high, hasNull, engine.Ident(j.table.Name), t.exact)
	case t.equals != "" && j.bucketed[column.ID]:
		if err := j.conn.Engine().Load(ctx, "ducklake"); err != nil { // the hash is the extension's
			return nil, err
		}
		query += fmt.Sprintf(" OR (murmur3_32(TRY_CAST(%s AS %s)) & 2147483647) %% %s <> %s", t.equals, kind, buckets, bucket)
	}
	ids, err := engine.Column[int64](ctx, j.conn, query)
	if err != nil && isRefusal(ctx, j.conn, err) { // the test needs another column too, or does not fit the bounds
		return nil, nil
	}
	failed := make(map[int64]bool, len(ids))
	for _, id := range ids {
		failed[id] = true
	}
	return failed, err
}
