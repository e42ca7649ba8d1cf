package migrate

import (
	"cmp"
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
	width   int              // the number of top-level fields
	fields  map[int64]int    // by top-level column, the field that holds it
	values  map[int64]string // by top-level column, SQL that reads it from [binding.from]
	present map[int64]bool   // nested fields too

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
		text = append(strconv.AppendBool(strconv.AppendBool(text, f.ID.Valid), f.Irregular), f.Entry...)
		text = append(signature(append(text, '('), f.Children), ')')
	}
	return text
}

func (b *binder) bind(fields []footer.Field) *binding {
	key := string(signature(nil, fields))
	if known, ok := b.known.Load(key); ok {
		return known.(*binding)
	}
	r := &binding{width: len(fields), fields: b.match(fields, b.columns), values: map[int64]string{}, present: map[int64]bool{}, byID: !b.byName}
	r.survey(fields)
	for _, c := range b.columns {
		if i, ok := r.fields[c.ID]; ok {
			r.values[c.ID] = b.read(r, fields[i], c, fields[i].Name, fmt.Sprint("f", i), catalog.Optional{})
		}
	}
	if len(r.fields) == 0 && !b.byName && !r.byID {
		r.err = fmt.Errorf("it has no field ids, and none of its columns has a name that the table knows")
	}
	if r.clashes && !r.byID {
		r.rewrite = cmp.Or(r.rewrite, "their column names differ only in case")
	}
	known, _ := b.known.LoadOrStore(key, r)
	return known.(*binding)
}

// survey looks at all fields, also those that hold no column.
func (r *binding) survey(fields []footer.Field) {
	names := map[string]bool{}
	for _, f := range fields {
		if f.ID.V == lineageSequence || f.ID.V == lineageRowID {
			r.rewrite = "they store row lineage, which DuckLake would take for its own row ids and snapshots"
		}
		r.byID = r.byID && f.ID.Valid
		r.clashes = r.clashes || names[strings.ToLower(f.Name)]
		names[strings.ToLower(f.Name)] = true
		r.survey(f.Children)
	}
}

// match pairs columns with fields: by id where the file has one, else by name, exactly if possible.
func (b *binder) match(fields []footer.Field, columns []foreign.Column) map[int64]int {
	matched, taken := map[int64]int{}, make([]bool, len(fields))
	for _, sameName := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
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
				if !taken[i] && (byID && f.ID == id || !byID && slices.ContainsFunc(c.Aliases, func(alias string) bool { return sameName(alias, f.Name) })) {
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
	r.present[c.ID], r.byID = true, r.byID && f.ID.V == c.ID
	item := fmt.Sprint("x", self.V)
	switch {
	case len(c.Children) == 0 || f.Type != c.Type:
		return r.convert(f, c, value)
	case c.Type == "list":
		if f.Irregular || f.Entry != "list" {
			r.rewrite = cmp.Or(r.rewrite, "their lists have a layout that the DuckLake extension misreads")
		}
		return fmt.Sprintf("list_transform(%s, lambda %s: %s)", value, item, b.read(r, f.Children[0], c.Children[0], "list", item, self))
	case c.Type == "map":
		if f.Children[0].Name != "key" || f.Children[1].Name != "value" {
			r.rewrite = cmp.Or(r.rewrite, "their maps have a layout that the DuckLake extension misreads")
		}
		return fmt.Sprintf("map_from_entries(list_transform(map_entries(%s), lambda %s: {'key': %s, 'value': %s}))", value, item,
			b.read(r, f.Children[0], c.Children[0], "key", item+".key", self), b.read(r, f.Children[1], c.Children[1], "value", item+".value", self))
	}
	matched := b.match(f.Children, c.Children)
	if len(matched) == 0 {
		r.rewrite = cmp.Or(r.rewrite, fmt.Sprintf("they hold none of the fields of %q", c.Name))
	}
	members := make([]string, len(c.Children))
	for i, child := range distinctNames(foreign.Lake(c.Children)) {
		member := datafile.InitialDefault(child)
		if at, ok := matched[child.ID]; ok {
			member = b.read(r, f.Children[at], c.Children[i], f.Children[at].Name, fmt.Sprintf("struct_extract_at(%s, %d)", value, at+1), self)
		}
		members[i] = engine.Literal(child.Name) + ": " + member
	}
	return fmt.Sprintf("if(%s IS NULL, NULL, {%s})", value, strings.Join(members, ", "))
}

// convert goes by what DuckDB's cast, which is all that the extension applies, would make of the stored type.
func (r *binding) convert(f footer.Field, c foreign.Column, value string) string {
	from, to := footer.Family(f.Type), footer.Family(c.Type)
	naive := func(kind string) bool { return kind == "timestamp" || kind == "timestamp_ns" }
	switch pair := from + " to " + to; {
	case from == "null":
		value = "NULL"
		if len(c.Children) > 0 {
			r.rewrite = cmp.Or(r.rewrite, fmt.Sprintf("they store %q without a type", c.Name))
		}
	case from == to, naive(to) && (naive(from) || from == "date"), slices.Contains(faithfulCasts, pair):
	case naive(from) && to == "timestamptz":
		value, r.rewrite = "make_timestamptz(epoch_us("+value+"))", cmp.Or(r.rewrite, zoneMismatch(c))
	case from == "timestamptz" && to == "timestamp":
		value, r.rewrite = "make_timestamp(epoch_us("+value+"))", cmp.Or(r.rewrite, zoneMismatch(c))
	case pair == "blob to varchar":
		r.escapes = true
		value, r.rewrite = "decode("+value+")", cmp.Or(r.rewrite, fmt.Sprintf("they store %q as bytes, which DuckDB would show with escapes", c.Name))
	case pair == "varchar to blob":
		value, r.rewrite = "encode("+value+")", cmp.Or(r.rewrite, fmt.Sprintf("they store %q as text", c.Name))
	case pair == "blob to geometry":
		value, r.rewrite = "ST_GeomFromWKB("+value+")", cmp.Or(r.rewrite, fmt.Sprintf("they store %q as plain bytes", c.Name))
	default:
		r.err = cmp.Or(r.err, fmt.Errorf("it stores column %q as %s, and the table has it as %s", c.Name, f.Type, c.Type))
	}
	return "CAST(" + value + " AS " + distinctNames(foreign.Lake([]foreign.Column{c}))[0].SQLType() + ")"
}

var faithfulCasts = []string{
	"integer to float", "integer to decimal", "json to varchar", "varchar to json", "timetz to time",
	"blob to uuid", "uuid to blob", "varchar to uuid",
}

func zoneMismatch(c foreign.Column) string {
	return fmt.Sprintf("they and the table disagree on whether %q has a time zone, so it would shift with each reader's own", c.Name)
}

// distinctNames renames a dropped column that shares its name with a later one. Files know both by id.
func distinctNames(columns []catalog.Column) []catalog.Column {
	used := map[string]bool{}
	for i := range columns {
		for used[strings.ToLower(columns[i].Name)] {
			columns[i].Name += fmt.Sprint("_", columns[i].ID)
		}
		used[strings.ToLower(columns[i].Name)] = true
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
