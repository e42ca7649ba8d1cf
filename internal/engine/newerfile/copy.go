package newerfile

import (
	"fmt"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/engine/extension"
)

// CopyCommand is a shell command with which a newer DuckDB copies its database into a file that this one reads.
// It needs the database to itself, and leaves it without a write-ahead log.
func CopyCommand(database, target string) string {
	return "duckdb -c " + engine.ShellWord(fmt.Sprintf(
		"ATTACH %s AS a (TYPE duckdb); CHECKPOINT a; ATTACH %s AS b (TYPE duckdb, STORAGE_VERSION %s); COPY FROM DATABASE a TO b",
		engine.Literal(database), engine.Literal(target), engine.Literal(extension.DuckDBVersion)))
}
