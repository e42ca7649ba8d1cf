package metadata

import "encoding/json"

type Schema struct {
	ID         int     `json:"schema-id"`
	Fields     []Field `json:"fields"`
	Identifier []int64 `json:"identifier-field-ids,omitempty"`
}

type Field struct {
	ID             int64           `json:"id"`
	Name           string          `json:"name"`
	Required       bool            `json:"required"`
	Type           json.RawMessage `json:"type"`
	Doc            string          `json:"doc"`
	InitialDefault json.RawMessage `json:"initial-default"`
	WriteDefault   json.RawMessage `json:"write-default"`
}

type Spec struct {
	ID     int         `json:"spec-id"`
	Fields []SpecField `json:"fields"`
}

type SpecField struct {
	Name      string  `json:"name"`
	SourceID  int64   `json:"source-id"`
	SourceIDs []int64 `json:"source-ids"` // format 3 allows this instead
	Transform string  `json:"transform"`
}

type SortOrder struct {
	ID     int `json:"order-id"`
	Fields []struct {
		SourceID  int64  `json:"source-id"`
		Transform string `json:"transform"`
		Direction string `json:"direction"`
		NullOrder string `json:"null-order"`
	} `json:"fields"`
}

var (
	// CalendarParts are DuckLake's transforms that together equal one of Iceberg's, which count from 1970.
	CalendarParts = []string{"year", "month", "day", "hour"}
	// SameBuckets are the types that DuckLake hashes as Iceberg does.
	SameBuckets = []string{"int32", "int64", "varchar", "blob", "date", "timestamp", "timestamptz"}
)

// The field ids in Iceberg's position delete files.
const (
	DeletePathField = 2147483546
	DeletePosField  = 2147483545
)
