package catalog

import (
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

// inlinedValue is SQL that reads a column of an inlined table as the lake's type. Each backend stores it in its own way.
// A column that [Column.NeedsNewerDuckDB] comes as the text that is stored.
func (c *Catalog) inlinedValue(column Column) string {
	if column.NeedsNewerDuckDB() {
		return engine.Ident(column.Name) + "::VARCHAR"
	}
	return backend.ReadInlined(c.Location, engine.Ident(column.Name), column.SQLType())
}

// storeInlined is the reverse of [Catalog.inlinedValue]. It returns no type if the catalog cannot hold such a column.
func (tx *Tx) storeInlined(location Location, name, sqlType string) (storedType, stored string) {
	if sqlType == "VARIANT" && tx.format.Inlined.VariantAsBytes {
		return backend.StoreVariant(location, name)
	}
	return backend.StoreInlined(location, name, sqlType)
}
