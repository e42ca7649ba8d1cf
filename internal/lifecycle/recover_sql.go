package lifecycle

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/native"
)

// fileColumn is the name under which a scan gives each row's file.
const fileColumn = "lakectl_file"

func scanOf(files []*NewerFile) string {
	var list strings.Builder
	for _, f := range files {
		list.WriteString("    " + engine.Literal(engine.NoGlob(f.Path)) + ",\n")
	}
	return "read_parquet([\n" + list.String() + "  ], union_by_name = true, hive_partitioning = false, filename = '" + fileColumn + "')"
}

// columnsOf names the columns that any of the files has.
func columnsOf(files []*NewerFile) (names []string) {
	for _, f := range files {
		for _, field := range f.fields {
			if !isInternal(field.Name) && !slices.Contains(names, field.Name) {
				names = append(names, field.Name)
			}
		}
	}
	return names
}

func columnList(files []*NewerFile) string {
	names := columnsOf(files)
	for i, name := range names {
		names[i] = engine.Ident(name)
	}
	return strings.Join(names, ", ")
}

// script makes one transaction of the statements, which fails if the lake has had it before.
func script(statements []string) string {
	body := strings.Join(statements, ";\n\n")
	message := engine.Literal(fmt.Sprintf("Load the rows that are newer than the backup (%.4x)", sha256.Sum256([]byte(body))))
	return fmt.Sprintf(`BEGIN;

SET VARIABLE not_loaded_yet = (
  SELECT max(error('this script has run already, as snapshot ' || snapshot_id))
  FROM %[1]s.snapshots() WHERE commit_message = %[2]s);
CALL %[1]s.set_commit_message('lakectl', %[2]s);

%[3]s;

COMMIT;
`, catalog.LakeName, message, body)
}

func (b *batch) statement() string {
	if !b.creates {
		return "INSERT INTO " + b.table.SQL() + " BY NAME\n" + b.query()
	}
	schema := engine.Ident(catalog.LakeName, b.table.Schema.Flat())
	return "CREATE SCHEMA IF NOT EXISTS " + schema + ";\nCREATE TABLE " + b.table.SQL() + " AS\n" + b.query()
}

// query gives each new row once, though it may be in the file of its insert and in any number of files that maintenance made of that.
func (b *batch) query() string {
	var numbered, dated []*NewerFile
	for _, f := range b.ofKind(SomeNewRows) {
		if f.has(native.RowIDColumn) {
			numbered = append(numbered, f)
		} else {
			dated = append(dated, f)
		}
	}
	var parts []string
	add := func(files []*NewerFile, rest string) {
		if len(files) > 0 {
			parts = append(parts, "SELECT "+columnList(files)+" FROM "+scanOf(files)+rest)
		}
	}
	add(b.ofKind(NewRows), "")
	add(numbered, b.newestOfEachRow(numbered))
	add(dated, b.onceForEachSnapshot(dated))
	if len(parts) == 1 {
		return parts[0]
	}
	// Each part adds the rows that those before it lack. The empty union gives it the columns of all.
	all := columnList(b.ofKind(NewRows, SomeNewRows))
	var with, empty []string
	for i, part := range parts {
		with = append(with, fmt.Sprintf("part%d AS (\n  %s)", i, part))
		empty = append(empty, fmt.Sprintf("(FROM part%d LIMIT 0)", i))
	}
	with = append(with, "shape AS ("+strings.Join(empty, " UNION ALL BY NAME ")+")")
	for i := range parts {
		rows := fmt.Sprintf("SELECT %s FROM (FROM shape UNION ALL BY NAME FROM part%d)", all, i)
		if i > 0 {
			rows = fmt.Sprintf("FROM rows%d UNION ALL (%s EXCEPT ALL FROM rows%[1]d)", i-1, rows)
		}
		with = append(with, fmt.Sprintf("rows%d AS (%s)", i, rows))
	}
	return fmt.Sprintf("WITH %s\nSELECT * FROM rows%d", strings.Join(with, ",\n"), len(parts)-1)
}

// newestOfEachRow ends the query of files that store row ids. An update's file stores no snapshot, and counts as the newest.
func (b *batch) newestOfEachRow(files []*NewerFile) string {
	condition := fmt.Sprintf("%s >= %d", native.RowIDColumn, b.nextRow)
	order := fileColumn + " DESC"
	if slices.ContainsFunc(files, func(f *NewerFile) bool { return f.has(native.SnapshotColumn) }) {
		condition += fmt.Sprintf(" AND coalesce(%s >= %d, true)", native.SnapshotColumn, b.nextSnapshot)
		order = native.SnapshotColumn + " DESC NULLS FIRST, " + order
	}
	return fmt.Sprintf("\n  WHERE %s\n  QUALIFY row_number() OVER (PARTITION BY %s ORDER BY %s) = 1", condition, native.RowIDColumn, order)
}

// onceForEachSnapshot ends the query of files that store only snapshots. Equal rows of one snapshot all come from one file.
func (b *batch) onceForEachSnapshot(files []*NewerFile) string {
	return fmt.Sprintf("\n  WHERE %[1]s >= %[2]d\n  QUALIFY %[3]s = max(%[3]s) OVER (PARTITION BY %[1]s, %[4]s)",
		native.SnapshotColumn, b.nextSnapshot, fileColumn, columnList(files))
}

// findRepeats looks for files that seem new, and whose every row is in the table or in an older one of the files.
// A flush or a compaction of one snapshot's rows stores neither row ids nor snapshots, so only its values give it away.
// The same goes for the files that the script of an earlier recovery wrote.
func (b *batch) findRepeats(ctx context.Context, conn *engine.Conn) error {
	files := b.ofKind(NewRows)
	if len(files) == 0 {
		return nil
	}
	names := columnsOf(files)
	columns := slices.DeleteFunc(slices.Clone(b.columns), func(c catalog.Column) bool { return !slices.Contains(names, c.Name) })
	values := make([]string, len(names))
	for i, name := range names {
		values[i] = engine.Ident(name) + "::VARCHAR"
	}
	for i, c := range columns {
		values[i] = "TRY_CAST(" + engine.Ident(c.Name) + " AS " + c.SQLType() + ")::VARCHAR"
	}
	row := "[" + strings.Join(values, ", ") + "] AS row"
	// The files' names begin with the time.
	query := fmt.Sprintf("SELECT DISTINCT file FROM (SELECT %s, arg_min(%s, parse_filename(%[2]s)) AS file FROM %s GROUP BY ALL)",
		row, fileColumn, scanOf(b.ofKind(NewRows, SomeNewRows)))
	if !b.creates {
		within, err := rangeOf(ctx, conn, files, columns)
		if err != nil {
			return err
		}
		query += fmt.Sprintf(" ANTI JOIN (SELECT %s FROM %s WHERE %s) USING (row)", row, b.table.SQL(), within)
	}
	withNewRows, err := engine.Column[string](ctx, conn, query)
	if err != nil {
		return err
	}
	slices.Sort(withNewRows)
	for _, f := range files {
		if _, found := slices.BinarySearch(withNewRows, f.Path); !found {
			f.Kind = RepeatedRows
		}
	}
	return nil
}

// rangeOf is a condition that all rows of the files meet. New rows mostly have new ids or times, so it spares reading the table.
func rangeOf(ctx context.Context, conn *engine.Conn, files []*NewerFile, columns []catalog.Column) (string, error) {
	columns = slices.DeleteFunc(slices.Clone(columns), func(c catalog.Column) bool {
		return !slices.Contains([]string{"int32", "int64", "date", "timestamp", "timestamptz"}, c.Type)
	})
	if len(columns) == 0 {
		return "true", nil
	}
	bounds := make([][2]sql.NullString, len(columns))
	var aggregates []string
	var into []any
	for i, c := range columns {
		value := "TRY_CAST(" + engine.Ident(c.Name) + " AS " + c.SQLType() + ")"
		aggregates = append(aggregates, fmt.Sprintf("if(count(%[1]s) = count(*), min(%[1]s)::VARCHAR, NULL), max(%[1]s)::VARCHAR", value))
		into = append(into, &bounds[i][0], &bounds[i][1])
	}
	err := conn.Get(ctx, "SELECT "+strings.Join(aggregates, ", ")+" FROM "+scanOf(files), into...)
	conditions := []string{"true"}
	for i, c := range columns {
		if low, high := bounds[i][0], bounds[i][1]; low.Valid {
			between := " BETWEEN " + engine.Literal(low.String) + " AND " + engine.Literal(high.String)
			conditions = append(conditions, engine.Ident(c.Name)+between)
		}
	}
	return strings.Join(conditions, " AND "), err
}
