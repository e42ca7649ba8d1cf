package failure

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/duckdb/duckdb-go/v2"
)

// A rule recognises DuckDB's errors of some types by their text, less the type's name.
// Paths, names and values follow in that text, so a pattern that decides a loss starts at its beginning.
type rule struct {
	reason  Reason
	types   []duckdb.ErrorType
	pattern *regexp.Regexp
}

func when(reason Reason, types []duckdb.ErrorType, patterns ...string) rule {
	return rule{reason, types, regexp.MustCompile(strings.Join(patterns, "|"))}
}

var (
	ofIO = []duckdb.ErrorType{duckdb.ErrorTypeIO}
	// The Parquet reader, Thrift and the decompressors throw these.
	ofContent = []duckdb.ErrorType{duckdb.ErrorTypeInvalidInput, duckdb.ErrorTypeInvalid}
	// The scanners and Quack pass on their databases' errors as these, and COMMIT passes on those.
	ofDatabase = []duckdb.ErrorType{
		duckdb.ErrorTypeInvalid, duckdb.ErrorTypeInvalidInput, duckdb.ErrorTypeIO, duckdb.ErrorTypeBinder,
		duckdb.ErrorTypeTransaction, duckdb.ErrorTypeConstraint, duckdb.ErrorTypeCatalog,
	}
)

// The first rule that fits decides.
var rules = []rule{
	when(BadBytes, ofContent,
		`^No magic bytes found at end of file`, `^File '.*' too small to be a Parquet file`, `^Footer length error in file`,
		`^Invalid footer length provided for file`, `^(Parquet file|File) '.*': metadata is corrupt`, `^Malformed Parquet schema in file`,
		`^Prefetch registered for bytes outside file`,
		`^The parquet file '.*' seems to have incorrectly set page offsets`, `^Incorrect stats size for type`,
		`^TProtocolException: `, `^don't know what type: `, `^invalid TType`,
		`^Variable-length int over 10 bytes`, `^Varint-decoding found too large number`,
		`^Failed to read file ".*": (\w+ [Dd]ecompression failure|Missing data page header|Page size)`,
		`^Failed to read file ".*": (Invalid dictionary page header|header inconsistency)`,
		`^Failed to decompress GZIP block: (buf error|data error|compressed size)`, `^Input is invalid/unsupported GZIP stream`,
		`^Out of buffer`, `^Page size mismatch`, `^Mismatch in parquet read for column`, `^Struct child row count mismatch`,
		`^Parquet file (is likely corrupted|has invalid)`, `^Payload value bigger than allowed`, `^Decode bit width too large`,
		`^The width \(\d+\) of the bitpacked data exceeds`, `^DELTA_\w+ - .* corrupt file\?`,
		`^Invalid (string|decimal) encoding (found )?in Parquet file`,
		`^Computed AES tag differs from read AES tag`),
	when(BadBytes, slices.Concat(ofIO, ofContent),
		`^Failed to read Parquet file ".*": (root schema element|schema element has|no schema elements)`,
		`^Failed to read Parquet file ".*": (has negative number|row group does not have|Root element)`,
		`^Corrupted VARIANT '`),

	when(BadDatabase, ofIO, `^Corrupt database file: `, `^Could not read enough bytes from file ".*": attempted to read`,
		`^The file ".*" exists, but it is not a valid DuckDB database file`),
	when(BadDatabase, ofDatabase, `: database disk image is malformed$`, `: file is not a database$`),
	when(NoFile, ofIO, `^Cannot open file ".*": No such file or directory$`),
	when(NoPermission, ofIO, `^Cannot open file ".*": (Permission denied|Read-only file system)$`),
	when(Locked, ofIO, `^Could not set lock on file`),
	when(NewerStorage, slices.Concat(ofIO, ofContent), `Trying to read a database file with version number`,
		`file was written with a storage version greater than the latest version supported`),
	when(NewerType, []duckdb.ErrorType{duckdb.ErrorTypeSerialization}, `expected end of object, but found field id`),
	when(NewerType, []duckdb.ErrorType{duckdb.ErrorTypeNotImplemented}, `unrecognized enum value "\d+" for enum "LogicalTypeId"`),
	when(NoTable, ofDatabase, `^(Catalog Error: )?(Table|Schema) with name .* does not exist`, `No catalog \+ schema named`),
	when(Exists, ofDatabase, `(?i)^(Catalog Error: )?Table with name .* already exists`,
		`^Failed to (create table|execute query|prepare query) .*: [Tt]able \S+ already exists`),

	// What DuckDB, the DuckLake extension, SQLite and MySQL say, in this order. They have no translations.
	when(Locked, ofDatabase, `Cannot CHECKPOINT: there are other`, `database (table )?is locked`, `Lock wait timeout exceeded`),
	when(LostRace, ofDatabase, `write-write conflict`, `Conflict on (update|tuple deletion)`, `(?i)duplicate key "`, `Transaction conflict`,
		`UNIQUE constraint failed`, `Duplicate entry '`, `Deadlock found when trying to get lock`),
	when(NoPermission, ofDatabase, `attempt to write a readonly database`, `command denied to user`),
	when(BadCredentials, ofDatabase, `Access denied for user`, `(?i)^[^"']*authentication failed`),
	when(NoDatabase, ofDatabase, `Unknown database '`),
	when(SessionEnded, ofDatabase, `Invalid connection id`),
	when(NoTLS, ofIO, `^[^"']*SSL (connect|peer|cert)`),
	when(Unavailable, ofDatabase, `Lost connection to (MySQL )?server`, `[Ss]erver has gone away`, `Can't connect to (MySQL )?server`,
		`error for HTTP [A-Z]+ to '`, `^Failed to send message`),
}

var (
	typeName   = regexp.MustCompile(`^[A-Za-z ]+ Error: `)
	httpStatus = regexp.MustCompile(`\(HTTP (\d{3})\b|^Request returned HTTP (\d{3}) |": (\d{3}) \(`)
	// SQLite's and MySQL's scanners repeat the statement, which may hold any value of the user's.
	repeatedSQL = regexp.MustCompile(`(?s)(Failed to (?:execute|prepare|run) query) ".*": `)
)

func ofEngine(e *duckdb.Error) Reason {
	text := strings.TrimPrefix(e.Msg, typeName.FindString(e.Msg))
	switch e.Type {
	case duckdb.ErrorTypeHTTP:
		return ofHTTP(text)
	case duckdb.ErrorTypePermission:
		return NoPermission
	case duckdb.ErrorTypeNetwork:
		return Unavailable
	}
	if reason, fromPostgres := ofPostgres(text); fromPostgres {
		return reason
	}
	text = repeatedSQL.ReplaceAllString(text, `$1 "": `)
	for _, r := range rules {
		if slices.Contains(r.types, e.Type) && r.pattern.MatchString(text) {
			return r.reason
		}
	}
	return Unrecognised
}

func ofHTTP(text string) Reason {
	match := httpStatus.FindStringSubmatch(text)
	if match == nil {
		return Unrecognised
	}
	status, _ := strconv.Atoi(strings.Join(match[1:], "")) // one group has matched
	if strings.Contains(text, "NoSuchBucket") {
		return Unrecognised
	}
	return OfAnswer(status, "")
}

var lockHolder = regexp.MustCompile(`Conflicting lock is held in (.*?\(PID \d+\)|PID \d+)`)

// LockHolder names the process that has locked a DuckDB file, if err tells.
func LockHolder(err error) string {
	if match := lockHolder.FindStringSubmatch(err.Error()); match != nil {
		return match[1]
	}
	return ""
}
