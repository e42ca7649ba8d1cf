package iceberg

import (
	"testing"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
)

func FuzzMetadata(f *testing.F) {
	f.Add(`{"format-version": 2, "current-schema-id": 0,
		"schemas": [{"fields": [{"id": 1, "name": "a", "type": "date", "initial-default": "2020-01-01"},
		{"id": 2, "name": "l", "type": {"type": "list", "element-id": 3, "element": "decimal(3,1)"}}]}],
		"partition-specs": [{"fields": [{"source-id": 1, "transform": "day"}]}], "current-snapshot-id": 2,
		"properties": {"schema.name-mapping.default": "[{\"field-id\": 1, \"names\": [\"b\"]}]"},
		"snapshots": [{"snapshot-id": 1}, {"snapshot-id": 2, "parent-snapshot-id": 1}],
		"snapshot-log": [{"snapshot-id": 2, "timestamp-ms": 5}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		meta, err := metadata.Parse("m", []byte(text))
		if err != nil {
			return
		}
		ancestry, err := meta.Ancestry("m")
		if len(ancestry) > len(meta.Snapshots) {
			t.Fatalf("%d ancestors among %d snapshots", len(ancestry), len(meta.Snapshots))
		}
		meta.SetTimes(ancestry)
		if table := (&table{meta: meta, out: &foreign.Table{}}); err == nil && table.readSchemas(false) == nil {
			table.shape(*meta.SchemaID, meta.SpecID)
		}
	})
}
