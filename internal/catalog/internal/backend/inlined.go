package backend

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// This file follows how the extension stores inlined values in each database.

// ReadInlined is SQL that reads a stored value as its SQL type.
func ReadInlined(l Location, value, sqlType string) string {
	return dialectOf(l).readInlined(value, sqlType)
}

// StoreInlined is the reverse of [ReadInlined]. It returns no type if the database cannot hold such a column.
func StoreInlined(l Location, column, sqlType string) (storedType, stored string) {
	if !l.TakesColumn(column) {
		return "", ""
	}
	return dialectOf(l).storeInlined(engine.Ident(column), sqlType)
}

// StoreVariant is [StoreInlined] for a format in which databases other than DuckDB hold a VARIANT as Parquet encodes it.
func StoreVariant(l Location, column string) (storedType, stored string) {
	if l.InlinesAsDuckDB() || !l.TakesColumn(column) {
		return StoreInlined(l, column, "VARIANT")
	}
	value := engine.Ident(column)
	encoded := "CAST(variant_to_parquet_variant(" + value + ") AS STRUCT(metadata BLOB, value BLOB))"
	return "BLOB", fmt.Sprintf("if(%s IS NULL, NULL, (%s).metadata || (%[2]s).value)", value, encoded)
}

// A backup keeps the bytes of another database's VARIANT.
func (duckDB) readInlined(value, sqlType string) string {
	if sqlType != "VARIANT" {
		return value
	}
	return fmt.Sprintf("CASE WHEN typeof(%s) = 'BLOB' THEN %s ELSE %[1]s::VARIANT END", value, castInlined(value+"::BLOB", sqlType))
}

func (sqlite) readInlined(value, sqlType string) string { return castInlined(value, sqlType) }

func (mySQL) readInlined(value, sqlType string) string { return castInlined(value, sqlType) }

// Text is stored as BYTEA, since PostgreSQL's own text cannot hold a NUL.
func (postgres) readInlined(value, sqlType string) string {
	if sqlType == "VARCHAR" || sqlType == "JSON" {
		value = "decode(" + value + ")"
	}
	return castInlined(value, sqlType)
}

func castInlined(value, sqlType string) string {
	if sqlType == "VARIANT" { // see [StoreVariant]
		return "variant_bytes_to_variant(" + value + ")"
	}
	if strings.HasPrefix(sqlType, "STRUCT(") && !strings.HasSuffix(sqlType, "]") {
		// The extension stores a struct's times and UUIDs as the SQL that would make them, and cannot read that back.
		value = "regexp_replace(" + value + `, 'CAST\((''[^'']+'') AS [A-Z_ ]+\)', '\1', 'g')`
	}
	return "CAST(" + value + " AS " + sqlType + ")"
}

func isNested(sqlType string) bool {
	return strings.HasSuffix(sqlType, "]") || strings.HasPrefix(sqlType, "STRUCT(") || strings.HasPrefix(sqlType, "MAP(")
}

// The extension reads a value by casting what is stored, so a VARIANT would come back as one that holds text.
var needsDuckDB = regexp.MustCompile(`\bVARIANT($|[,)[])`).MatchString

func isGeometry(sqlType string) bool { return strings.HasPrefix(sqlType, "GEOMETRY") }

func (duckDB) storeInlined(value, sqlType string) (storedType, stored string) { return sqlType, value }

func (sqlite) storeInlined(value, sqlType string) (storedType, stored string) {
	switch {
	case needsDuckDB(sqlType):
		return "", ""
	case isNested(sqlType), isGeometry(sqlType), sqlType == "FLOAT", sqlType == "DOUBLE": // SQLite has no NaN
		return "VARCHAR", value + "::VARCHAR"
	}
	return sqlType, value
}

func (postgres) storeInlined(value, sqlType string) (storedType, stored string) {
	switch {
	case needsDuckDB(sqlType):
		return "", ""
	case sqlType == "VARCHAR", sqlType == "JSON":
		return "BLOB", "encode(" + value + ")"
	case isNested(sqlType), isGeometry(sqlType), sqlType == "DATE", sqlType == "TIME_NS", sqlType == "UBIGINT",
		strings.HasSuffix(sqlType, "HUGEINT"), strings.HasPrefix(sqlType, "TIMESTAMP"):
		return "VARCHAR", value + "::VARCHAR"
	case sqlType == "UTINYINT", sqlType == "USMALLINT":
		return "INTEGER", value
	case sqlType == "UINTEGER":
		return "BIGINT", value
	}
	return sqlType, value
}
