package twin

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/problem"
)

// A table whose rows the twin lacks must never read as empty. It gets an inlined table that does not exist, whose name is
// a marker and the table's id. The extension's SQL has to fail as it is bound: after any later error, other threads report only that.

const marker = "lakectl_twin_lacks_"

var marked = regexp.MustCompile(marker + `(\d+)`)

// failingValue fails when it is computed, and failingQuery when it is bound.
func failingValue(id int64) string { return fmt.Sprintf("error('%s%d')", marker, id) }
func failingQuery(id int64) string {
	return "SELECT * FROM system.main.query(" + failingValue(id) + ")"
}

// refuse notes why the embedded DuckDB cannot read an object.
func (b *builder) refuse(kind string, object catalog.Table, reason string) {
	b.refusals[object.ID] = problem.New("DuckDB %s, with which lakectl reads, cannot read the %s %s: %s",
		extension.DuckDBVersion, kind, object, reason).
		Hint("read it with the DuckDB that wrote it, for which `lakectl connect` prints the settings")
}

// checkNamed refuses the tables that are sure to be read.
func (b *builder) checkNamed() error {
	if b.reads == nil {
		return nil
	}
	for _, table := range b.reads.Tables {
		if err := b.refusals[table]; err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) setTraps(ctx context.Context) error {
	var statements []string
	var whole []int64
	for _, table := range b.needs.tables {
		if b.refusals[table] == nil {
			whole = append(whole, table)
			continue
		}
		// Inlined deletes are read even where a filter on the file's name skips the inlined table.
		const unreadable = "CREATE OR REPLACE TABLE %s (file_id BIGINT, row_id BIGINT, begin_snapshot STRUCT(%s%d BIGINT))"
		statements = append(statements, fmt.Sprintf(unreadable, older.Inlined.DeleteTable(table), marker, table))
	}
	// The extension keeps what it reads of a schema version, so each has a new one.
	statements = append(statements, fmt.Sprintf(`
		INSERT INTO ducklake_inlined_data_tables (table_id, table_name, schema_version)
		SELECT DISTINCT table_id, '%s' || table_id, %d + table_id FROM ducklake_table WHERE NOT %s`,
		marker, 2*endOfHistory, engine.Among("table_id", append(whole, -1))))
	return b.conn.Exec(ctx, strings.Join(statements, ";\n"))
}

// Explain returns why a statement has failed if that lies in the twin, and otherwise nil.
func (t *Twin) Explain(err error) error {
	failure, fromEngine := errors.AsType[*engine.Error](err)
	if t == nil || !fromEngine {
		return nil
	}
	match := marked.FindStringSubmatch(failure.Message)
	if match == nil {
		return nil
	}
	id, _ := strconv.ParseInt(match[1], 10, 64) // too many digits are no object's id
	if refusal := t.refusals[id]; refusal != nil {
		return refusal
	}
	return problem.New("the statement reads a table that it does not name, which lakectl must know beforehand in a lake of this format").
		Hint("write the table's name out, or give it to query_table").Because(err)
}
