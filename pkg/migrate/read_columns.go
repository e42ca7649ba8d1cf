package migrate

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

// binding says which column each field of a Parquet schema holds. Files of one schema share it.
type binding struct {
	width         int              // the number of top-level fields
	fields        map[int64]int    // by top-level column, the field that holds it
	values        map[int64]string // by top-level column, SQL that reads it from [binding.from]
	present       map[int64]bool   // nested fields too
	fallible      []int64          // the top-level columns whose conversion fails on some values
	fallibleCasts int              // such conversions so far

	mapping catalog.NameMapping
	byID    bool   // the extension can do without the mapping
	rewrite string // why the extension cannot read such a file at all, or would misread it
	clashes bool   // two names differ only in case, so that a mapping cannot tell them apart
	escapes bool   // text is stored as plain bytes
	err     error
}

type binder struct {
	columns []foreign.Column
	byName  bool
	known   sync.Map // bindings, by signature
	others  sync.Map // binders, by the columns of a file
}

func newBinder(source *foreign.Table) *binder {
	return &binder{columns: supported(source.Columns), byName: source.ByName}
}

// of returns the binder for a file that has columns of its own.
func (b *binder) of(f *foreign.File) *binder {
	if f.Columns == nil {
		return b
	}
	other, ok := b.others.Load(f.Columns)
	if !ok {
		other, _ = b.others.LoadOrStore(f.Columns, &binder{columns: supported(*f.Columns), byName: b.byName})
	}
	return other.(*binder)
}

func supported(columns []foreign.Column) []foreign.Column {
	var kept []foreign.Column
	for _, c := range columns {
		children := supported(c.Children)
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

// bind leaves out the overridden columns, whose values come from elsewhere.
func (b *binder) bind(fields []footer.Field, overridden ...int64) *binding {
	key := string(fmt.Append(signature(nil, fields), overridden))
	if known, ok := b.known.Load(key); ok {
		return known.(*binding)
	}
	r := &binding{
		width: len(fields), fields: b.match(fields, b.columns), byID: !b.byName,
		values: map[int64]string{}, present: map[int64]bool{},
	}
	r.checkFields(fields)
	r.err = b.checkMatch(r, fields)
	for _, id := range overridden {
		delete(r.fields, id)
	}
	for _, c := range b.columns {
		i, stored := r.fields[c.ID]
		if !stored {
			continue
		}
		before := r.fallibleCasts
		r.values[c.ID] = b.read(r, fields[i], c, fields[i].Name, fmt.Sprint("f", i), catalog.Optional{})
		if r.fallibleCasts > before {
			r.fallible = append(r.fallible, c.ID)
		}
	}
	if r.clashes && !r.byID {
		r.askRewrite("their column names differ only in case")
	}
	known, _ := b.known.LoadOrStore(key, r)
	return known.(*binding)
}

// checkMatch refuses a file that its format gives no way to read.
func (b *binder) checkMatch(r *binding, fields []footer.Field) error {
	hasIDs := slices.ContainsFunc(fields, func(f footer.Field) bool { return f.ID.Valid })
	needsIDs := slices.ContainsFunc(b.columns, func(c foreign.Column) bool { return c.FieldID.Valid })
	switch {
	case needsIDs && !hasIDs:
		return errors.New("it has no field ids, by which the table maps its columns")
	case len(r.fields) == 0 && !b.byName && !r.byID:
		return errors.New("it has no field ids, and none of its columns has a name that the table knows")
	}
	return nil
}

// checkFields looks at all fields, also those that hold no column.
func (r *binding) checkFields(fields []footer.Field) {
	names := map[string]bool{}
	for _, f := range fields {
		if f.ID.V == lineageSequence || f.ID.V == lineageRowID {
			r.rewrite = "they store row lineage, which DuckLake would take for its own row ids and snapshots"
		}
		r.byID = r.byID && f.ID.Valid
		r.clashes = r.clashes || names[engine.FoldName(f.Name)]
		names[engine.FoldName(f.Name)] = true
		r.checkFields(f.Children)
	}
}

// match pairs columns with fields: by id where the file has one, else by name, exactly if possible.
func (b *binder) match(fields []footer.Field, columns []foreign.Column) map[int64]int {
	matched, taken := map[int64]int{}, make([]bool, len(fields))
	for _, sameName := range []func(a, b string) bool{func(a, b string) bool { return a == b }, engine.SameName} {
		for _, c := range columns {
			id := c.FieldID
			if !b.byName {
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
func (b *binder) read(r *binding, f footer.Field, c foreign.Column, name, value string, parent catalog.Optional) string {
	self := catalog.Some(int64(len(r.mapping)))
	r.mapping = append(r.mapping, catalog.MappedField{ID: self.V, Parent: parent, Source: name, ColumnID: c.ID})
	r.present[c.ID] = true
	r.byID = r.byID && f.ID.V == c.ID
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
	for i, child := range distinctNames(foreign.ToCatalog(c.Children)) {
		member := datafile.InitialDefault(child)
		if at, ok := matched[child.ID]; ok {
			stored := fmt.Sprintf("struct_extract_at(%s, %d)", value, at+1)
			member = b.read(r, f.Children[at], c.Children[i], f.Children[at].Name, stored, self)
		}
		members[i] = engine.Literal(child.Name) + ": " + member
	}
	return fmt.Sprintf("if(%s IS NULL, NULL, {%s})", value, strings.Join(members, ", "))
}

// distinctNames renames a dropped column that shares its name with a later one. Files know both by id.
func distinctNames(columns []catalog.Column) []catalog.Column {
	used := map[string]bool{}
	for i := range columns {
		for used[engine.FoldName(columns[i].Name)] {
			columns[i].Name += fmt.Sprint("_", columns[i].ID)
		}
		used[engine.FoldName(columns[i].Name)] = true
		distinctNames(columns[i].Children)
	}
	return columns
}

// from is a FROM item over files of this binding, with DuckDB's file_index and file_row_number.
func (r *binding) from(paths []string) string {
	aliases := make([]string, r.width)
	for i := range aliases {
		aliases[i] = fmt.Sprint("f", i)
	}
	return datafile.ReadParquet(paths, "") + " file(" + strings.Join(aliases, ", ") + ")"
}
