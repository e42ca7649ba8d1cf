package extension

import "cmp"

// Info says what lakectl needs an extension for.
type Info struct {
	Name    string
	Purpose string
}

// Known lists the extensions that lakectl itself may load.
var Known = []Info{
	{"ducklake", "reading and writing tables"},
	{"sqlite_scanner", "SQLite catalogs"},
	{"postgres_scanner", "PostgreSQL catalogs"},
	{"mysql_scanner", "MySQL catalogs"},
	{"httpfs", "buckets and URLs"},
	{"azure", "Azure Blob Storage"},
	{"quack", "Quack catalogs, and serve"},
	{"avro", "the iceberg extension"},
	{"iceberg", "Iceberg catalogs"},
}

// aliases are the short names that DuckDB also takes.
var aliases = map[string]string{"sqlite": "sqlite_scanner", "postgres": "postgres_scanner", "mysql": "mysql_scanner", "s3": "httpfs"}

// Names lists the names in [Known].
func Names() []string {
	names := make([]string, len(Known))
	for i, known := range Known {
		names[i] = known.Name
	}
	return names
}

// FullName undoes a short name.
func FullName(name string) string { return cmp.Or(aliases[name], name) }
