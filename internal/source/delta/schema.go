package delta

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/valuetext"
)

type field struct {
	Name     string
	Type     json.RawMessage
	Nullable *bool
	Metadata struct {
		Comment      any    `json:"comment"`
		PhysicalName string `json:"delta.columnMapping.physicalName"`
		FieldID      *int64 `json:"delta.columnMapping.id"`
		Default      any    `json:"CURRENT_DEFAULT"`
		Generated    any    `json:"delta.generationExpression"`
		Identity     any    `json:"delta.identity.start"`
	}
}

type nestedType struct {
	Type                            string
	Fields                          []field
	ElementType, KeyType, ValueType json.RawMessage
	SQLType                         json.RawMessage // of a user-defined type
}

var plainTypes = map[string]string{
	"boolean": "boolean", "byte": "int8", "short": "int16", "integer": "int32", "long": "int64", "float": "float32", "double": "float64",
	"string": "varchar", "binary": "blob", "date": "date", "timestamp": "timestamptz", "timestamp_ntz": "timestamp",
	"variant": "variant", "void": "varchar",
}

var errTooDeep = fmt.Errorf("its types nest more than %d deep", foreign.MaxDepth)

// converter turns one metaData action's schema into columns.
type converter struct {
	ids  foreign.IDs
	mode string // of column mapping
	note func(format string, args ...any)
}

func (c converter) shape(meta *metaData) (*foreign.Shape, error) {
	var schema nestedType
	if err := json.Unmarshal([]byte(meta.SchemaString), &schema); err != nil {
		return nil, fmt.Errorf("its schema is not valid: %w", err)
	}
	columns, err := c.columns(schema.Fields, "", 0)
	if err != nil {
		return nil, err
	}
	shape := &foreign.Shape{Columns: columns, Comment: meta.Description}
	for _, name := range meta.PartitionColumns {
		at := slices.IndexFunc(columns, func(c foreign.Column) bool { return strings.EqualFold(c.Name, name) })
		if at < 0 || len(columns[at].Children) > 0 {
			return nil, fmt.Errorf("it is partitioned by %q, which is not one of its plain columns", name)
		}
		shape.Partition = append(shape.Partition, catalog.PartitionKey{ColumnID: columns[at].ID, Transform: "identity"})
	}
	for key := range meta.Configuration {
		if strings.HasPrefix(key, "delta.constraints.") {
			c.note("CHECK constraints are dropped, since DuckLake has none")
		}
	}
	return shape, nil
}

func (c converter) columns(fields []field, parent string, depth int) ([]foreign.Column, error) {
	columns := make([]foreign.Column, len(fields))
	for i, f := range fields {
		physical := f.Name
		if c.mode == "name" || c.mode == "id" {
			physical = cmp.Or(f.Metadata.PhysicalName, f.Name)
		}
		column := foreign.Column{Name: f.Name, Required: f.Nullable != nil && !*f.Nullable, Aliases: []string{physical}}
		column.Comment, _ = f.Metadata.Comment.(string)
		if c.mode == "id" && f.Metadata.FieldID != nil {
			column.FieldID = catalog.Some(*f.Metadata.FieldID)
		}
		if f.Metadata.Default != nil || f.Metadata.Generated != nil || f.Metadata.Identity != nil {
			c.note("column %q keeps its values, and loses the expression that fills it in new rows", f.Name)
		}
		children, err := setType(&column, f.Type, depth)
		if err != nil {
			return nil, err
		}
		key := parent + strconv.Quote(strings.ToLower(physical))
		if children != nil {
			key += column.Type
		}
		column.ID = c.ids.Of(key)
		if column.Children, err = c.columns(children, key, depth+1); err != nil {
			return nil, err
		}
		columns[i] = column
	}
	return columns, nil
}

// setType returns the fields of a nested type.
func setType(column *foreign.Column, raw json.RawMessage, depth int) ([]field, error) {
	if depth > foreign.MaxDepth {
		return nil, errTooDeep
	}
	var name string
	if json.Unmarshal(raw, &name) == nil {
		column.Type = cmp.Or(plainTypes[name], foreign.Decimal(name))
		if column.Type == "" {
			column.Unsupported = "type " + name
		}
		return nil, nil
	}
	var t nestedType
	if err := json.Unmarshal(raw, &t); err != nil {
		return nil, fmt.Errorf("column %q has no valid type", column.Name)
	}
	column.Type = t.Type
	switch t.Type {
	case "struct":
		return t.Fields, nil
	case "array":
		column.Type = "list"
		return []field{{Name: "element", Type: t.ElementType}}, nil
	case "map":
		return []field{{Name: "key", Type: t.KeyType}, {Name: "value", Type: t.ValueType}}, nil
	case "udt":
		return setType(column, t.SQLType, depth+1)
	}
	column.Unsupported = "type " + t.Type
	return nil, nil
}

// partitionValue respells a value from the log, where an empty one is NULL for every type.
func partitionValue(text *string, columnType string) (sql.NullString, error) {
	switch {
	case text == nil || *text == "":
		return sql.NullString{}, nil
	case columnType == "blob":
		return valuetext.Of(valuetext.Blob([]byte(*text))), nil
	case strings.HasPrefix(columnType, "timestamp"):
		for _, layout := range []string{time.DateTime, time.RFC3339, "2006-01-02T15:04:05", time.DateOnly} {
			if t, err := time.Parse(layout, *text); err == nil {
				return valuetext.Of(valuetext.Time(t, columnType)), nil
			}
		}
		return sql.NullString{}, fmt.Errorf("the partition value %q is not a time", *text)
	case strings.ContainsRune(*text, 0):
		return sql.NullString{}, fmt.Errorf("the partition value %q holds a NUL character", *text)
	}
	return valuetext.Of(*text), nil
}
