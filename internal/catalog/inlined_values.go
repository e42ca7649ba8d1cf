package catalog

import (
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

// inlinedValue is SQL that reads a column of an inlined table as the lake's type. Each backend stores it in its own way.
func (c *Catalog) inlinedValue(column Column) string {
	return backend.ReadInlined(c.Location, engine.Ident(column.Name), column.SQLType())
}

// IsHeldAsStored reports whether a dump has a column's inlined values as the text or the bytes that SQLite and PostgreSQL hold.
// As the lake's type, the embedded DuckDB would cut some of them short.
func (i Inlined) IsHeldAsStored(column Column) bool {
	return column.NeedsNewerDuckDB() || i.tx.format.Inlined.VariantAsBytes && column.SQLType() == "VARIANT"
}

// storeInlined is the reverse of [Catalog.inlinedValue]. It returns no type if the catalog cannot hold such a column.
func (tx *Tx) storeInlined(location Location, name, sqlType string) (storedType, stored string) {
	if sqlType == "VARIANT" && tx.format.Inlined.VariantAsBytes {
		return backend.StoreVariant(location, name)
	}
	return backend.StoreInlined(location, name, sqlType)
}
