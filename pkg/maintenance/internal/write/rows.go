package write

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/native"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
)

// The columns that a rowSet has beside those of a scan, and the one of its deleted rows.
const (
	partitionColumn = "_lakectl_partition"
	versionColumn   = "_lakectl_version"
)

// rowSet is rows on their way into files.
type rowSet struct {
	columns []catalog.Column
	// columnsSince is the first snapshot at which the table had these columns.
	columnsSince int64
	// queries give the columns, the row id, the snapshots that inserted and deleted each row, and partitionColumn.
	queries []string
	count   int64
	// rowBytes is about what a row takes in Parquet, or 0 if that is unknown.
	rowBytes int64
	// held rows are read once into a temporary table. Otherwise their files are read for each statement.
	held bool
	// hashed rows have hashColumn.
	hashed bool
	// inlined rows come in whatever order the catalog keeps them.
	inlined     bool
	partitionID catalog.Optional
	// place goes by the value of partitionColumn.
	place func(partition string) (place, error)
}

// place is a file's partition values and folder.
type place struct {
	values []sql.NullString
	dir    string
}

const heldTable = "lakectl_rows"

// union is a FROM item that reads the rows afresh.
func (s rowSet) union() string { return "(" + strings.Join(s.queries, " UNION ALL ") + ")" }

// relation returns the rows as a FROM item.
func (s rowSet) relation(ctx context.Context, conn *engine.Conn) (string, error) {
	if !s.held {
		return s.union(), nil
	}
	return heldTable, conn.Unordered(ctx, func() error {
		into := "CREATE OR REPLACE TEMP TABLE " + heldTable + " AS "
		for _, query := range s.queries {
			if err := conn.Exec(ctx, into+query); err != nil {
				return err
			}
			into = "INSERT INTO " + heldTable + " "
		}
		return nil
	})
}

// part is the rows of one file.
type part struct {
	from, partition             string
	rows                        int64
	firstRow, lastRow           catalog.Optional
	firstInserted, lastInserted catalog.Optional
	firstDeleted, lastDeleted   catalog.Optional
	digest                      string // empty if it is to be taken while writing
	// unordered means that the rows come from so many small files that keeping their order would be the main cost.
	unordered bool

	// The rest is for the native writer. numbers, unless it is nil, has the rows among those of the inputs.
	numbers []uint32
	sortBy  []native.SortKey
	// deleted has the rows of a history file.
	deleted []datafile.DeletedRow
	// startsLater means that firstInserted is that of the inputs, whose first rows may have gone elsewhere.
	startsLater bool
}

func (p part) consecutive() bool { return p.firstRow.Valid && p.lastRow.V-p.firstRow.V+1 == p.rows }

func (p part) isDeleted() bool { return p.lastDeleted.Valid }

// writeWhole writes rows of which none is deleted, and which the catalog describes, to one file. They are read only as they are written.
func (w *Writer) writeWhole(ctx context.Context, set rowSet, whole part) (err error) {
	if whole.from, err = set.relation(ctx, w.tools.Conn); err != nil {
		return err
	}
	return w.writePart(ctx, set, whole)
}

// wholePartitions is a key for [Writer.writeParts] that gives each partition one file of live rows.
const wholePartitions = "(" + datafile.Deleted + " IS NULL)::INTEGER"

// writeParts writes rows so that every retained snapshot and change feed stays as it was.
//
// Live rows go to one file for each partition and value of key, which is 0 only for deleted rows.
// Those that history still needs go to files of their own, which are registered as having ended with
// their last deletion, just as if a user had emptied them. So the present table
// is rid of them at once, expiry later frees them, and no false change appears.
func (w *Writer) writeParts(ctx context.Context, set rowSet, key string) error {
	rows, err := set.relation(ctx, w.tools.Conn)
	if err != nil {
		return explainMemory(err)
	}
	parts, err := w.parts(ctx, set, rows, key)
	if err != nil {
		return err
	}
	var read int64
	for _, p := range parts {
		read += p.rows
	}
	if read != set.count {
		return errMiscounted(read, set.count)
	}
	if slices.ContainsFunc(parts, part.isDeleted) {
		deleted, err := w.deletedParts(ctx, set, rows)
		if err != nil {
			return err
		}
		parts = append(slices.DeleteFunc(parts, part.isDeleted), deleted...)
	}
	for _, p := range parts {
		if err := w.writePart(ctx, set, p); err != nil {
			return err
		}
	}
	return nil
}

// deletedParts has the deleted rows that history needs.
// The feed looks a deletion up by row id, so two versions of one row cannot share a file.
func (w *Writer) deletedParts(ctx context.Context, set rowSet, rows string) ([]part, error) {
	unneeded := w.Table.History.Unneeded(datafile.Inserted, datafile.Deleted)
	err := w.tools.Conn.Exec(ctx, fmt.Sprintf(`
		CREATE OR REPLACE TEMP TABLE lakectl_deleted_rows AS
		SELECT *, row_number() OVER (PARTITION BY %s ORDER BY %s, %s) AS %s
		FROM %s WHERE %[3]s IS NOT NULL AND NOT %[6]s`,
		datafile.RowID, datafile.Inserted, datafile.Deleted, versionColumn, rows, unneeded))
	if err != nil {
		return nil, err
	}
	return w.parts(ctx, set, "lakectl_deleted_rows", versionColumn)
}

func errMiscounted(read, stated int64) error {
	return problem.New("its files hold %d rows where the catalog says %d", read, stated).Hint("%s says which are affected",
		remedy.DeepCheck)
}

// parts sums up a relation by partition and by one more integer key.
func (w *Writer) parts(ctx context.Context, set rowSet, relation, key string) ([]part, error) {
	digest := datafile.Digest(set.columns)
	if set.hashed {
		digest = datafile.DigestOfHashes(hashColumn)
	}
	query := fmt.Sprintf(`
		SELECT %s, %s, count(*), min(%s), max(%[3]s), min(%s), max(%[4]s), min(%s), max(%[5]s), %s
		FROM %s GROUP BY 1, 2 ORDER BY 1, 2`,
		partitionColumn, key, datafile.RowID, datafile.Inserted, datafile.Deleted, digest, relation)
	var parts []part
	err := w.tools.Conn.Select(ctx, query, func(row engine.Row) error {
		var p part
		var value int64
		err := row.Scan(&p.partition, &value, &p.rows, &p.firstRow, &p.lastRow,
			&p.firstInserted, &p.lastInserted, &p.firstDeleted, &p.lastDeleted, &p.digest)
		p.from = fmt.Sprintf("(FROM %s WHERE %s = %s AND %s = %d)", relation, partitionColumn, engine.Literal(p.partition), key, value)
		parts = append(parts, p)
		return err
	})
	return parts, err
}
