package translate

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/valuetext"
)

// fit is how Iceberg reads the files of one layout and name mapping as a shape's rows.
type fit struct {
	obstacle Obstacle
	// fields are the layout's, with the ids of their columns.
	fields []footer.Field
	// lacking are the columns that the files do not store, and that are not simply NULL there.
	lacking []catalog.Column
	// fromPath means that some of those have their value in the name of a folder.
	fromPath bool
	// digest changes with the types in which a manifest has the files' bounds.
	digest string
}

type fitKey struct {
	layout  *layout
	mapping catalog.Optional
}

func (r *Reading) fitOf(s *Shape, l *layout, mapping catalog.Optional) *fit {
	key := fitKey{l, mapping}
	if s.fits[key] == nil {
		s.fits[key] = r.newFit(s, l, mapping)
	}
	return s.fits[key]
}

func (r *Reading) newFit(s *Shape, l *layout, mapping catalog.Optional) *fit {
	f := &fit{fields: l.fields}
	if mapping.Valid {
		var alike bool
		f.fields, alike = s.names.agrees(r.mappings[mapping.V], l.fields, r.history)
		if !alike {
			return &fit{obstacle: Obstacle{Kind: Mapped}}
		}
	}
	var others []catalog.Column
	for _, c := range s.Stored {
		isStored := slices.ContainsFunc(f.fields, func(field footer.Field) bool { return field.ID.V == c.ID })
		inPath := slices.ContainsFunc(r.mappings[mapping.V], func(m catalog.MappedField) bool {
			return mapping.Valid && m.FromPath && m.ColumnID == c.ID
		})
		isConstant := inPath || (!isStored && c.InitialDefault.Valid)
		switch {
		case !isConstant:
			others = append(others, c)
		case r.rules.InPlace && !isStored && s.takesConstant(c):
			f.lacking = append(f.lacking, c)
			f.fromPath = f.fromPath || inPath
		default:
			return &fit{obstacle: Obstacle{Misread, c.Name}}
		}
	}
	if name := r.rules.misread(f.fields, others); name != "" {
		return &fit{obstacle: Obstacle{Misread, name}}
	}
	f.digest = s.fitOfFields(f.fields).digest
	return f
}

// fitOfFields is for fields that have their ids, and that Iceberg reads as they are.
func (s *Shape) fitOfFields(fields []footer.Field) *fit {
	var types []string
	for _, field := range fields {
		if field.Children == nil {
			types = append(types, fmt.Sprint(field.ID.V, " ", s.lastingType(field.ID.V)))
		}
	}
	return &fit{fields: fields, digest: foreign.Digest(fmt.Sprint(types))}
}

var (
	// promotions are what Iceberg's readers apply to a file's types.
	promotions = []string{"int8 int32", "int16 int32", "int8 int64", "int16 int64", "int32 int64", "float32 float64"}
	// sameValues differ only in Parquet's annotation, which the readers pass over.
	sameValues = []string{"json varchar", "timetz time"}
	// unsigned are read rightly or not at all. A reader may take the highest bit for a sign, so it must be known to be clear.
	unsigned = []string{"uint8 int32", "uint16 int32", "uint8 int64", "uint16 int64", "uint31 int64", "uint63 int64"}
)

// misread names a column that Iceberg, which has no defaults in format 2 and few casts, would not read from the fields as the lake does.
func (rules Rules) misread(fields []footer.Field, columns []catalog.Column) string {
	if at := slices.IndexFunc(fields, func(f footer.Field) bool { return !f.ID.Valid }); at >= 0 {
		return fields[at].Name
	}
	for _, c := range columns {
		at := slices.IndexFunc(fields, func(f footer.Field) bool { return f.ID.V == c.ID })
		if at < 0 && (c.InitialDefault.Valid || !c.Nullable) {
			return c.Name
		}
		if at < 0 {
			continue
		}
		f := fields[at]
		// Rows that are deleted may be older than a NOT NULL.
		if !rules.readsAs(f, c.Type) || f.Irregular || (f.Stats == holdsNull && !c.Nullable) {
			return c.Name
		}
		if name := rules.misread(f.Children, c.Children); name != "" {
			return c.Name + "." + name
		}
	}
	return ""
}

// readsAs is false of milliseconds, which Spark takes for microseconds where a file has a dictionary.
func (rules Rules) readsAs(f footer.Field, columnType string) bool {
	pair := f.Type + " " + columnType
	switch {
	case f.Unit != 0 && f.Unit != time.Microsecond && f.Type != "timestamp_ns":
		return false
	case footer.Family(f.Type) == "decimal" && footer.Family(columnType) == "decimal":
		return valuetext.Scale(f.Type) == valuetext.Scale(columnType)
	case slices.Contains(sameValues, pair):
		return rules.InPlace
	case slices.Contains(unsigned, pair), f.Type == "null":
		return rules.AsStored
	}
	return f.Type == columnType || slices.Contains(promotions, pair)
}

// narrowed returns uint31 or uint63 for a field whose highest bit is clear in all rows, and else its type.
func narrowed(f footer.Field, rows int64) string {
	bits := map[string]int{"uint32": 31, "uint64": 63}[f.Type]
	if bits == 0 || f.Stats == nil {
		return f.Type
	}
	if _, err := strconv.ParseUint(f.Stats.Max.String, 10, bits); err != nil && f.Stats.Nulls != catalog.Some(rows) {
		return f.Type
	}
	return fmt.Sprint("uint", bits)
}
