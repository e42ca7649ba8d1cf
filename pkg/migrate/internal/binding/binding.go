// Package binding matches the fields of a foreign Parquet file with a table's columns, and says
// whether the DuckLake extension can read the file in place.
package binding

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
)

// The field ids of Iceberg's row lineage, which DuckLake takes for its own row id and snapshot columns.
const lineageSequence, lineageRowID = 2147483539, 2147483540

// Binding says which column each field of a Parquet schema holds. Files of one schema share it.
type Binding struct {
	width         int              // the number of top-level fields
	Fields        map[int64]int    // by top-level column, the field that holds it
	Values        map[int64]string // by top-level column, SQL that reads it from [Binding.From]
	Present       map[int64]bool   // nested fields too
	Fallible      []int64          // the top-level columns whose conversion fails on some values
	fallibleCasts int              // such conversions so far

	Mapping     catalog.NameMapping
	ByID        bool   // the extension can do without the mapping
	Rewrite     string // why the extension cannot read such a file at all, or would misread it
	NamesClash  bool   // two names differ only in case, so that a mapping cannot tell them apart
	TextAsBytes bool   // text is stored as plain bytes
	Err         error
}

// Binder makes the bindings for one set of columns. It is safe for concurrent use.
type Binder struct {
	Columns []foreign.Column
	ByName  bool
	known   sync.Map // bindings, by signature
	others  sync.Map // binders, by the columns of a file
}

// NewBinder binds files to every column that the table is known to have had.
func NewBinder(source *foreign.Table) *Binder {
	return &Binder{Columns: Supported(source.Columns), ByName: source.ByName}
}

// Of returns the binder for a file that has columns of its own.
func (b *Binder) Of(f *foreign.File) *Binder {
	if f.Columns == nil {
		return b
	}
	other, ok := b.others.Load(f.Columns)
	if !ok {
		other, _ = b.others.LoadOrStore(f.Columns, &Binder{Columns: Supported(*f.Columns), ByName: b.ByName})
	}
	return other.(*Binder)
}

// Supported leaves out the columns and fields that DuckLake has no equal for.
func Supported(columns []foreign.Column) []foreign.Column {
	var kept []foreign.Column
	for _, c := range columns {
		children := Supported(c.Children)
		if c.Unsupported == "" && (len(children) == len(c.Children) || c.Type == "struct") && (c.Type != "struct" || children != nil) {
			c.Children = children
			kept = append(kept, c)
		}
	}
	return kept
}

func signature(text []byte, fields []footer.Field) []byte {
	for _, f := range fields {
		text = strconv.AppendInt(append(strconv.AppendQuote(text, f.Name), f.Type...), f.ID.V, 10)
		text = strconv.AppendInt(append(text, ' '), int64(f.Unit), 10)
		text = append(strconv.AppendBool(strconv.AppendBool(text, f.ID.Valid), f.Irregular), f.Entry...)
		text = append(signature(append(text, '('), f.Children), ')')
	}
	return text
}

// Bind leaves out the overridden columns, whose values come from elsewhere.
func (b *Binder) Bind(fields []footer.Field, overridden ...int64) *Binding {
	key := string(fmt.Append(signature(nil, fields), overridden))
	if known, ok := b.known.Load(key); ok {
		return known.(*Binding)
	}
	r := &Binding{
		width: len(fields), Fields: b.match(fields, b.Columns), ByID: !b.ByName,
		Values: map[int64]string{}, Present: map[int64]bool{},
	}
	r.checkFields(fields)
	r.Err = b.checkMatch(r, fields)
	for _, id := range overridden {
		delete(r.Fields, id)
	}
	for _, c := range b.Columns {
		i, stored := r.Fields[c.ID]
		if !stored {
			continue
		}
		before := r.fallibleCasts
		r.Values[c.ID] = b.read(r, fields[i], c, fields[i].Name, fmt.Sprint("f", i), catalog.Optional{})
		if r.fallibleCasts > before {
			r.Fallible = append(r.Fallible, c.ID)
		}
	}
	if r.NamesClash && !r.ByID {
		r.askRewrite("their column names differ only in case")
	}
	known, _ := b.known.LoadOrStore(key, r)
	return known.(*Binding)
}

// checkMatch refuses a file that its format gives no way to read.
func (b *Binder) checkMatch(r *Binding, fields []footer.Field) error {
	hasIDs := slices.ContainsFunc(fields, func(f footer.Field) bool { return f.ID.Valid })
	needsIDs := slices.ContainsFunc(b.Columns, func(c foreign.Column) bool { return c.FieldID.Valid })
	switch {
	case needsIDs && !hasIDs:
		return errors.New("it has no field ids, by which the table maps its columns")
	case len(r.Fields) == 0 && !b.ByName && !r.ByID:
		return errors.New("it has no field ids, and none of its columns has a name that the table knows")
	}
	return nil
}

// checkFields looks at all fields, also those that hold no column.
func (r *Binding) checkFields(fields []footer.Field) {
	names := map[string]bool{}
	for _, f := range fields {
		if f.ID.V == lineageSequence || f.ID.V == lineageRowID {
			r.Rewrite = "they store row lineage, which DuckLake would take for its own row ids and snapshots"
		}
		r.ByID = r.ByID && f.ID.Valid
		r.NamesClash = r.NamesClash || names[engine.FoldName(f.Name)]
		names[engine.FoldName(f.Name)] = true
		r.checkFields(f.Children)
	}
}

// match pairs columns with fields: by id where the file has one, else by name, exactly if possible.
func (b *Binder) match(fields []footer.Field, columns []foreign.Column) map[int64]int {
	matched, taken := map[int64]int{}, make([]bool, len(fields))
	for _, sameName := range []func(a, b string) bool{func(a, b string) bool { return a == b }, engine.SameName} {
		for _, c := range columns {
			id := c.FieldID
			if !b.ByName {
				id = catalog.Some(c.ID)
			}
			for i, f := range fields {
				if _, done := matched[c.ID]; done {
					break
				}
				byID := id.Valid && f.ID.Valid
				named := func(alias string) bool { return sameName(alias, f.Name) }
				if !taken[i] && (byID && f.ID == id || !byID && slices.ContainsFunc(c.Aliases, named)) {
					matched[c.ID], taken[i] = i, true
				}
			}
		}
	}
	return matched
}

// read maps a field to its column, and returns SQL that converts value to the column's type.
func (b *Binder) read(r *Binding, f footer.Field, c foreign.Column, name, value string, parent catalog.Optional) string {
	self := catalog.Some(int64(len(r.Mapping)))
	r.Mapping = append(r.Mapping, catalog.MappedField{ID: self.V, Parent: parent, Source: name, ColumnID: c.ID})
	r.Present[c.ID] = true
	r.ByID = r.ByID && f.ID.V == c.ID
	item := fmt.Sprint("x", self.V)
	switch {
	case len(c.Children) == 0 || f.Type != c.Type:
		return r.convert(f, c, value)
	case c.Type == "list":
		if f.Irregular || f.Entry != "list" {
			r.askRewrite("their lists have a layout that the DuckLake extension misreads")
		}
		element := b.read(r, f.Children[0], c.Children[0], "list", item, self)
		return fmt.Sprintf("list_transform(%s, lambda %s: %s)", value, item, element)
	case c.Type == "map":
		if f.Children[0].Name != "key" || f.Children[1].Name != "value" {
			r.askRewrite("their maps have a layout that the DuckLake extension misreads")
		}
		entryKey := b.read(r, f.Children[0], c.Children[0], "key", item+".key", self)
		entryValue := b.read(r, f.Children[1], c.Children[1], "value", item+".value", self)
		return fmt.Sprintf("map_from_entries(list_transform(map_entries(%s), lambda %s: {'key': %s, 'value': %s}))",
			value, item, entryKey, entryValue)
	}
	matched := b.match(f.Children, c.Children)
	if len(matched) == 0 {
		r.askRewrite("they hold none of the fields of %q", c.Name)
	}
	members := make([]string, len(c.Children))
	for i, child := range DistinctNames(foreign.ToCatalog(c.Children)) {
		member := datafile.InitialDefault(child)
		if at, ok := matched[child.ID]; ok {
			stored := fmt.Sprintf("struct_extract_at(%s, %d)", value, at+1)
			member = b.read(r, f.Children[at], c.Children[i], f.Children[at].Name, stored, self)
		}
		members[i] = engine.Literal(child.Name) + ": " + member
	}
	return fmt.Sprintf("if(%s IS NULL, NULL, {%s})", value, strings.Join(members, ", "))
}

// DistinctNames renames a dropped column that shares its name with a later one. Files know both by id.
func DistinctNames(columns []catalog.Column) []catalog.Column {
	used := map[string]bool{}
	for i := range columns {
		for used[engine.FoldName(columns[i].Name)] {
			columns[i].Name += fmt.Sprint("_", columns[i].ID)
		}
		used[engine.FoldName(columns[i].Name)] = true
		DistinctNames(columns[i].Children)
	}
	return columns
}

// From is a FROM item over files of this binding, with DuckDB's file_index and file_row_number.
func (r *Binding) From(paths []string) string {
	aliases := make([]string, r.width)
	for i := range aliases {
		aliases[i] = fmt.Sprint("f", i)
	}
	return datafile.ReadParquet(paths, "") + " file(" + strings.Join(aliases, ", ") + ")"
}
