package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
)

// parquetKind is the files that have one schema. DuckDB would cast files of different
// kinds to common types as it reads, and so round values before any check could see them.
type parquetKind struct {
	// files are indexes into the plan's.
	files []int
	paths []string
}

func scanOf(paths []string, options string) string {
	return "read_parquet([" + engine.Literals(paths) + "], " + options + ")"
}

const withoutFolders = "hive_partitioning = false"

func describeScan(ctx context.Context, conn *engine.Conn, scan string) ([]Column, error) {
	return engine.Collect(ctx, conn, "SELECT column_name, replace(column_type, ' WITH TIME ZONE', 'TZ') FROM (DESCRIBE FROM "+scan+")",
		func(c *Column) []any { return []any{&c.Name, &c.Type} })
}

func namesOf(columns []Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

func (p *Plan) readParquet(ctx context.Context, conn *engine.Conn) error {
	if p.request.Text.Sheet != "" {
		return problem.Usage("%s is no workbook, and has no sheets", p.inputs[0].Name).Hint("leave out --sheet")
	}
	kinds, err := p.readFooters(ctx)
	if err != nil {
		return err
	}
	if err := p.refuseRepeats(); err != nil {
		return err
	}
	found, err := findColumns(ctx, conn, p.inputs)
	if err != nil {
		return err
	}
	columns, err := p.match(namesOf(found))
	if err != nil {
		return err
	}
	for i, column := range columns {
		if column == nil {
			continue
		}
		column.inferred = column.Type == ""
		if column.inferred {
			column.Type = strings.ReplaceAll(found[i].Type, `"NULL"`, "VARCHAR")
		}
		column.value = fmt.Sprint("c", i)
		p.addColumn(*column)
	}
	for _, kind := range kinds {
		set, err := p.rowsOfKind(ctx, conn, kind)
		if err != nil {
			return err
		}
		p.sets = append(p.sets, set)
	}
	return nil
}

func (p *Plan) readFooters(ctx context.Context) (kinds []*parquetKind, err error) {
	bySchema := map[string]*parquetKind{}
	for i, in := range p.inputs {
		if err := p.session.Reach(ctx, in.Path); err != nil {
			return nil, err
		}
		described, err := footer.Read(ctx, p.session.Storage, in.Path)
		if errors.Is(err, footer.ErrDamaged) {
			return nil, problem.New("cannot read %s as Parquet: %v", in.Name, err).Hint("check that the file is complete").Because(err)
		}
		if err != nil {
			return nil, err
		}
		if err := checkDecimals(in.Name, described.Fields); err != nil {
			return nil, err
		}
		if err := described.CheckNanos(ctx, p.session.Storage, in.Path, in.Name); err != nil {
			return nil, err
		}
		p.Files[i].Rows = described.Rows
		schema := spellFields(described.Fields)
		if slices.ContainsFunc(described.Fields, func(f footer.Field) bool { return engine.SameName(f.Name, fileIndex) }) {
			schema = in.Path // nothing else would tell such files apart
		}
		if bySchema[schema] == nil {
			bySchema[schema] = &parquetKind{}
			kinds = append(kinds, bySchema[schema])
		}
		kind := bySchema[schema]
		kind.files = append(kind.files, i)
		kind.paths = append(kind.paths, engine.NoGlob(in.Path))
	}
	return kinds, nil
}

func spellFields(fields []footer.Field) (text string) {
	for _, f := range fields {
		text += fmt.Sprintf("%q %s %d (%s)", f.Name, f.Type, f.Unit, spellFields(f.Children))
	}
	return text
}

// checkDecimals refuses those of over 38 digits, which DuckDB reads as other numbers.
func checkDecimals(file string, fields []footer.Field) error {
	for _, f := range fields {
		if footer.Family(f.Type) == "decimal" && foreign.Decimal(f.Type) == "" {
			return problem.New("column %s of %s is %s, which DuckDB cannot read", catalog.DisplayName(f.Name), file, f.Type).
				Hint("write it with at most 38 digits, or as text")
		}
		if err := checkDecimals(file, f.Children); err != nil {
			return err
		}
	}
	return nil
}

// findColumns returns those that the files store, and then those that only their key=value folders give.
func findColumns(ctx context.Context, conn *engine.Conn, inputs []*input) ([]Column, error) {
	paths := make([]string, len(inputs))
	for i, in := range inputs {
		paths[i] = engine.NoGlob(in.Path)
	}
	stored, err := describeScan(ctx, conn, scanOf(paths, "union_by_name = true, "+withoutFolders))
	if err != nil || !strings.Contains(paths[0], "=") {
		return stored, err
	}
	all, err := describeScan(ctx, conn, scanOf(paths, "union_by_name = true"))
	names := namesOf(stored)
	return append(stored, slices.DeleteFunc(all, func(c Column) bool { return indexOf(names, c.Name) >= 0 })...), err
}

// A column of the files hides DuckDB's virtual one of the same name.
const fileIndex, rowNumber = "file_index", "file_row_number"

func (p *Plan) rowsOfKind(ctx context.Context, conn *engine.Conn, kind *parquetKind) (rowSet, error) {
	scan := scanOf(kind.paths, withoutFolders)
	stored, err := describeScan(ctx, conn, scan)
	if err != nil {
		return rowSet{}, err
	}
	names := namesOf(stored)
	perFile := func(sqlType string, value func(file int) string) string {
		values := make([]string, len(kind.files))
		for i, file := range kind.files {
			values[i] = value(file)
		}
		if len(slices.Compact(slices.Clone(values))) == 1 {
			return values[0] + "::" + sqlType
		}
		return "([" + strings.Join(values, ", ") + "]::" + sqlType + "[])[" + fileIndex + "::BIGINT + 1]"
	}
	selected := []string{perFile("INTEGER", strconv.Itoa) + " AS file", rowNumber + " + 1 AS line"}
	if indexOf(names, rowNumber) >= 0 {
		selected = []string{"NULL::INTEGER AS file", "NULL::BIGINT AS line"}
	}
	member := func(c Column) string { return engine.Literal(c.Name) + ", " + c.ident() }
	selected = append(selected, "NULL::VARCHAR AS fault", "json_object("+join(stored, ", ", member)+")::VARCHAR AS text")
	columns := slices.Clone(p.read)
	for i := range columns {
		c := &columns[i]
		at := indexOf(names, c.Name)
		if at < 0 {
			c.valueType = "VARCHAR"
			fromFolder := perFile("VARCHAR", func(file int) string { return folderValue(p.Files[file].Path, *c) })
			selected = append(selected, fromFolder+" AS "+c.value)
			continue
		}
		c.valueType = stored[at].Type
		selected = append(selected, engine.Ident(names[at])+" AS "+c.value)
		if folderValue(p.Files[kind.files[0]].Path, *c) != "NULL" {
			p.note("column %s is both in the files and in a folder's name, and the files' values were taken", c.Name)
		}
	}
	return rowSet{from: "(SELECT " + strings.Join(selected, ", ") + " FROM " + scan + ")", columns: columns}, nil
}

// folderValue is SQL for the text that a file's key=value folders give a column.
func folderValue(file string, c Column) string {
	found := "NULL"
	for key, value := range foreign.FolderValues(file) {
		if engine.SameName(key, c.Name) && value != nil && (*value != "" || c.Type == "VARCHAR") {
			found = engine.Literal(*value)
		}
	}
	return found
}
