package erase

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
)

// Sample is the first versions of one table's rows. maintenance.ErasedRows says what each field means.
type Sample struct {
	Table   string
	Columns []string
	Rows    [][]*string
	More    int64
}

// Samples has up to so many versions of each subject that has any.
func (f *Found) Samples(ctx context.Context, limit int64) (samples []Sample, _ error) {
	for _, m := range f.matchers {
		if m.Versions == 0 {
			continue
		}
		sample := Sample{Table: m.String(), Columns: []string{"rowid", "inserted_in", "deleted_in"}, More: max(m.Versions-limit, 0)}
		values := []string{datafile.RowID, datafile.Inserted, datafile.Deleted}
		for _, column := range m.present {
			sample.Columns, values = append(sample.Columns, column.Name), append(values, datafile.Name(column))
		}
		first := fmt.Sprintf("(FROM %s ORDER BY %s, %s LIMIT %d)", m.versions(), datafile.RowID, datafile.Inserted, limit)
		rows, err := f.gather(ctx, m.Subject, first, strings.Join(values[3:], ", "))
		if err != nil {
			return nil, err
		}
		query := fmt.Sprintf("SELECT %s::VARCHAR FROM %s ORDER BY %s, %s", strings.Join(values, "::VARCHAR, "), rows, values[0], values[1])
		if sample.Rows, err = texts(ctx, f.conn, query, len(values)); err != nil {
			return nil, err
		}
		samples = append(samples, sample)
	}
	return samples, nil
}

// gather reads some versions again, and returns a temporary table of their ids, their snapshots and some expressions over their columns.
func (f *Found) gather(ctx context.Context, s *Subject, versions, values string) (string, error) {
	table := fmt.Sprint("lakectl_erase_values_", s.ID)
	query := func(scan string) string {
		return fmt.Sprintf("SELECT v.%s, v.%s, v.%s, %s FROM %s JOIN %s v USING (%s, %s)",
			datafile.RowID, datafile.Inserted, datafile.Deleted, values, scan, versions, datafile.FileID, datafile.Position)
	}
	if err := f.conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+table+" AS "+query(s.inlinedRows())); err != nil {
		return "", err
	}
	ids, err := engine.Column[int64](ctx, f.conn, "SELECT DISTINCT "+datafile.FileID+" FROM "+versions)
	if err != nil {
		return "", err
	}
	wanted := map[int64]bool{}
	for _, id := range ids {
		wanted[id] = true
	}
	var files []catalog.FileState
	for _, file := range s.files {
		if wanted[file.ID] {
			files = append(files, file)
		}
	}
	return table, s.eachScan(ctx, f.open, files, func(scan string, _ int64) error {
		return f.conn.Exec(ctx, "INSERT INTO "+table+" "+query(scan))
	})
}

func texts(ctx context.Context, conn *engine.Conn, query string, width int) (rows [][]*string, _ error) {
	cells := make([]sql.NullString, width)
	targets := make([]any, width)
	for i := range cells {
		targets[i] = &cells[i]
	}
	err := conn.Select(ctx, query, func(row engine.Row) error {
		err := row.Scan(targets...)
		values := make([]*string, width)
		for i, cell := range cells {
			if cell.Valid {
				values[i] = &cell.String
			}
		}
		rows = append(rows, values)
		return err
	})
	return rows, err
}
