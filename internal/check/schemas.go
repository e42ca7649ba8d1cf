package check

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/audit"
	"github.com/lakectl/lakectl/internal/engine"
)

// checkSchemas finds the nested schemas that no path leads to, and paths that lead to two.
func (c *checker) checkSchemas(ctx context.Context, tx *catalog.Tx) error {
	schemas, err := tx.Schemas().Versions(ctx)
	if err != nil {
		return err
	}
	byID := map[int64]catalog.Schema{}
	for _, schema := range schemas {
		byID[schema.ID] = schema
	}
	lastOfName := map[string]catalog.Schema{}
	for _, schema := range schemas {
		if fault := c.parentFault(schema, byID); fault != "" {
			c.report(Finding{
				Code:    "wrong_parent_schema",
				Problem: fmt.Sprintf("schema %d, %s, %s", schema.ID, schema.Name, fault),
				Affects: "its tables cannot be reached, and DuckDB may not open the lake",
				Advice:  audit.CorrectParent,
			})
			continue
		}
		_, own := schema.Name.Split()
		name := fmt.Sprint(schema.Parent, engine.FoldName(own))
		if old, ok := lastOfName[name]; ok && c.together(old.Span, schema.Span) {
			c.report(Finding{
				Code:    "duplicate_schema_name",
				Problem: fmt.Sprintf("schemas %d and %d are both named %s", old.ID, schema.ID, schema.Name),
				Affects: "one of them cannot be reached " + c.when(overlap(old.Span, schema.Span)),
				Advice:  audit.RenameSchemaRow,
			})
		}
		lastOfName[name] = schema
	}
	return nil
}

// parentFault says what is wrong with a schema's parent at a retained snapshot, or is "".
func (c *checker) parentFault(schema catalog.Schema, byID map[int64]catalog.Schema) string {
	retained := c.retained(schema.Span)
	if !schema.Parent.Valid || len(retained) == 0 {
		return ""
	}
	parent, exists := byID[schema.Parent.V]
	if !exists || !parent.Covers(retained[0]) || !parent.Covers(retained[len(retained)-1]) {
		return fmt.Sprintf("lies in schema %d, which does not exist for as long as it does", schema.Parent.V)
	}
	for range len(byID) {
		if parent.ID == schema.ID {
			return "lies in itself"
		}
		if !parent.Parent.Valid {
			break
		}
		parent = byID[parent.Parent.V]
	}
	return ""
}
