package extension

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
	{"httpfs", "buckets and URLs"},
	{"avro", "the iceberg extension"},
	{"iceberg", "Iceberg catalogs"},
}
