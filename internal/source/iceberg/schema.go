package iceberg

import (
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/valuetext"
)

type nestedType struct {
	Kind      string           `json:"type"`
	Fields    []metadata.Field `json:"fields"`
	ElementID int64            `json:"element-id"`
	Element   json.RawMessage  `json:"element"`
	KeyID     int64            `json:"key-id"`
	Key       json.RawMessage  `json:"key"`
	ValueID   int64            `json:"value-id"`
	Value     json.RawMessage  `json:"value"`
}

// mappedField is an entry of the property schema.name-mapping.default.
type mappedField struct {
	ID     *int64        `json:"field-id"`
	Names  []string      `json:"names"`
	Fields []mappedField `json:"fields"`
}

var plainTypes = map[string]string{
	"boolean": "boolean", "int": "int32", "long": "int64", "float": "float32", "double": "float64",
	"date": "date", "time": "time", "timestamp": "timestamp", "timestamptz": "timestamptz", "timestamp_ns": "timestamp_ns",
	"string": "varchar", "uuid": "uuid", "binary": "blob", "variant": "variant", "geometry": "geometry",
}

// converter turns Iceberg's fields into columns.
type converter struct {
	aliases map[int64][]string // nil if the table has no name mapping
	note    func(format string, args ...any)
}

func aliasesOf(mapping []mappedField) map[int64][]string {
	if mapping == nil {
		return nil
	}
	aliases := map[int64][]string{}
	for _, f := range mapping {
		if f.ID != nil {
			aliases[*f.ID] = f.Names
		}
		maps.Copy(aliases, aliasesOf(f.Fields))
	}
	return aliases
}

// contradicts reports whether a mapping puts a field under another parent than
// the schema does, as one does that was numbered before the table's own ids were assigned.
func contradicts(mapping []mappedField, siblings, all []foreign.Column) bool {
	return slices.ContainsFunc(mapping, func(f mappedField) bool {
		if f.ID == nil {
			return false
		}
		if column, ok := foreign.Find(siblings, *f.ID); ok {
			return contradicts(f.Fields, column.Children, all)
		}
		return foreign.PathTo(all, *f.ID) != nil
	})
}

func (c *converter) columns(fields []metadata.Field, depth int) ([]foreign.Column, error) {
	if depth > foreign.MaxDepth {
		return nil, fmt.Errorf("its types nest more than %d deep", foreign.MaxDepth)
	}
	columns := make([]foreign.Column, len(fields))
	for i, f := range fields {
		column := &columns[i]
		*column = foreign.Column{ID: f.ID, Name: f.Name, Required: f.Required, Comment: f.Doc, Aliases: c.aliases[f.ID]}
		if c.aliases == nil {
			column.Aliases = []string{f.Name}
		}
		var name string
		var err error
		if json.Unmarshal(f.Type, &name) == nil {
			c.setPlainType(column, strings.ToLower(name))
		} else if err = c.setNestedType(column, f.Type, depth); err != nil {
			return nil, err
		}
		if column.InitialDefault, err = defaultText(f.InitialDefault, column.Type); err != nil {
			column.Unsupported = "the initial default " + string(f.InitialDefault)
		}
		if column.Default, err = defaultText(f.WriteDefault, column.Type); err != nil {
			c.note("column %q loses its default for new rows, %s", f.Name, f.WriteDefault)
		}
	}
	return columns, nil
}

func (c *converter) setPlainType(column *foreign.Column, name string) {
	switch decimal := foreign.Decimal(name); {
	case plainTypes[name] != "":
		column.Type = plainTypes[name]
	case strings.HasPrefix(name, "fixed["):
		column.Type = "blob"
		c.note("column %q of type %s becomes a BLOB of any length", column.Name, name)
	case strings.HasPrefix(name, "geometry("):
		column.Type = "geometry"
		c.note("column %q loses the coordinate system of %s", column.Name, name)
	case name == "unknown":
		column.Type = "varchar"
		c.note("column %q of type unknown, which is always NULL, becomes a VARCHAR", column.Name)
	case decimal != "":
		column.Type = decimal
	default:
		column.Unsupported = "type " + name
	}
}

func (c *converter) setNestedType(column *foreign.Column, raw json.RawMessage, depth int) (err error) {
	var t nestedType
	if err := json.Unmarshal(raw, &t); err != nil {
		return fmt.Errorf("column %q has no valid type", column.Name)
	}
	column.Type = t.Kind
	switch t.Kind {
	case "struct":
	case "list":
		t.Fields = []metadata.Field{{ID: t.ElementID, Name: "element", Type: t.Element}}
	case "map":
		t.Fields = []metadata.Field{{ID: t.KeyID, Name: "key", Type: t.Key}, {ID: t.ValueID, Name: "value", Type: t.Value}}
	default:
		column.Unsupported = "type " + t.Kind
	}
	column.Children, err = c.columns(t.Fields, depth+1)
	return err
}

// defaultText respells a value from Iceberg's JSON.
func defaultText(raw json.RawMessage, columnType string) (sql.NullString, error) {
	text := string(raw)
	switch {
	case text == "" || text == "null":
		return sql.NullString{}, nil
	case text[0] == '{' || text[0] == '[' || columnType == "variant" || columnType == "geometry":
		return sql.NullString{}, errors.ErrUnsupported
	case text[0] == '"':
		if err := json.Unmarshal(raw, &text); err != nil {
			return sql.NullString{}, err
		}
	}
	switch {
	case columnType == "blob":
		data, err := hex.DecodeString(text)
		return sql.NullString{String: valuetext.Blob(data), Valid: err == nil}, err
	case strings.HasPrefix(columnType, "timestamp"):
		text = strings.Replace(text, "T", " ", 1)
	}
	return valuetext.Of(text), nil
}
