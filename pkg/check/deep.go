package check

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/inventory"
	"github.com/lakectl/lakectl/internal/units"
)

const (
	filesPerScan = 200
	rowIDsTable  = "temp.main.lakectl_check_rows"
)

// isDamage tells a file's own fault from a failure to reach it, for which no rows may be given up.
func isDamage(err error) bool {
	_, fromEngine := errors.AsType[*engine.Error](err)
	return fromEngine && !engine.Says(err, "HTTP Error", "Could not connect", "Could not establish", "Connection error", "Timeout was reached",
		"Permission denied", "Too many open files", "Input/output error", "Out of Memory", "INTERNAL Error", "invalidated", "Conversion Error", "Binder Error")
}

// footerSize returns the length of a Parquet file's footer, or absent if the file does not end as one.
func (c *checker) footerSize(ctx context.Context, file *storedFile, size int64) (int64, error) {
	const tailLength = 8
	if size < tailLength {
		return absent, nil
	}
	tail, err := c.session.Storage.ReadRange(ctx, file.Path, size-tailLength, tailLength)
	if err != nil || string(tail[4:]) != "PAR1" && string(tail[4:]) != "PARE" {
		return absent, err
	}
	return int64(binary.LittleEndian.Uint32(tail)), nil
}

// holdsItsRows reports whether a file can be read, and has as many rows as the catalog says.
func (c *checker) holdsItsRows(ctx context.Context, file *storedFile) bool {
	var rows int64
	key := ""
	if file.Key != "" {
		key = ", encryption_config = {footer_key_value: from_base64(" + engine.Literal(file.Key) + ")}"
	}
	return c.session.Reach(ctx, file.Path) == nil &&
		c.session.Catalog.Conn().Get(ctx, "SELECT count(*) FROM read_parquet("+engine.Literal(file.Path)+key+")", &rows) == nil && rows == file.Rows
}

// checkRows reads every value of every data file that a retained snapshot needs.
func (c *checker) checkRows(ctx context.Context) error {
	byTable, total, done := map[int64][]*storedFile{}, int64(0), int64(0)
	seen := map[string]bool{} // A path in two rows is a finding already, and a scan could not tell them apart.
	for _, file := range c.stored {
		if !file.isDelete && !file.broken && !seen[file.Path] {
			seen[file.Path] = true
			byTable[file.TableID], total = append(byTable[file.TableID], file), total+1
		}
	}
	for _, table := range slices.Sorted(maps.Keys(byTable)) {
		if err := c.session.Catalog.Conn().Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+rowIDsTable+" (file BIGINT, pos BIGINT, row_id BIGINT, checksum UBIGINT)"); err != nil {
			return err
		}
		// A file is read with the columns of the last snapshot that has it.
		byColumns := map[int64][]*storedFile{}
		for _, file := range byTable[table] {
			retained := c.retained(file.Span)
			version := c.columns[table].ChangedAt(retained[len(retained)-1])
			byColumns[version] = append(byColumns[version], file)
		}
		for _, version := range slices.Sorted(maps.Keys(byColumns)) {
			for batch := range slices.Chunk(byColumns[version], filesPerScan) {
				c.options.Progress("Reading "+c.name(table), done, total)
				if err := c.scanOrSplit(ctx, c.columns[table].At(version), batch); err != nil {
					return err
				}
				done += int64(len(batch))
			}
		}
		if err := c.checkScanned(ctx, table, byTable[table]); err != nil {
			return err
		}
	}
	return nil
}

// scanOrSplit halves a batch that fails, until it has found the files at fault.
func (c *checker) scanOrSplit(ctx context.Context, columns []catalog.Column, batch []*storedFile) error {
	err := c.scan(ctx, columns, batch)
	switch {
	case err == nil || !isDamage(err):
		return err
	case len(batch) > 1:
		return errors.Join(c.scanOrSplit(ctx, columns, batch[:len(batch)/2]), c.scanOrSplit(ctx, columns, batch[len(batch)/2:]))
	}
	file := batch[0]
	footer, readErr := c.footerSize(ctx, file, file.Size)
	if footer == absent || !file.FooterSize.Valid || footer == file.FooterSize.V || !c.holdsItsRows(ctx, file) {
		c.reportLost(file, "unreadable_file", "cannot be read: "+err.Error())
		return readErr
	}
	c.reportFooter(file, footer)
	return nil
}

func (c *checker) reportFooter(file *storedFile, footer int64) {
	file.broken = true
	c.report(Finding{
		Code: "wrong_footer_size", Table: c.name(file.TableID), Path: file.Path,
		Problem: fmt.Sprintf("the file's footer has %d bytes, where the catalog says %d", footer, file.FooterSize.V), Affects: "the table cannot be read " + c.when(file.Span),
		fix: &fix{table: file.TableID, movesFiles: true, edits: []edit{file.edit(fmt.Sprintf("footer_size = %d", footer))}},
	})
}

func (c *checker) scan(ctx context.Context, columns []catalog.Column, batch []*storedFile) error {
	defer c.files.Reset()
	source := datafile.Source{Columns: columns}
	var mappings []int64
	for _, file := range batch {
		data := c.dataFile(file.ID)
		if source.Files = append(source.Files, *data); data.MappingID.Valid {
			mappings = append(mappings, data.MappingID.V)
		}
		if err := c.session.Reach(ctx, file.Path); err != nil {
			return err
		}
	}
	if err := c.session.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) { source.Mappings, err = tx.NameMappings(ctx, mappings); return err }); err != nil {
		return err
	}
	rows, err := c.files.Scan(ctx, source)
	if err != nil {
		return err
	}
	values := make([]string, len(columns))
	for i, column := range columns {
		values[i] = datafile.Name(column)
	}
	// The hash makes DuckDB decode every value, and one bit of it keeps the table small.
	return c.session.Catalog.Conn().Exec(ctx, fmt.Sprintf("INSERT INTO %s SELECT %s, %s, %s, hash(%s) & 1 FROM %s",
		rowIDsTable, datafile.FileID, datafile.Position, datafile.RowID, strings.Join(values, ", "), rows))
}

// checkScanned compares what was read of a table with the catalog.
func (c *checker) checkScanned(ctx context.Context, table int64, files []*storedFile) error {
	conn, rows := c.session.Catalog.Conn(), map[int64]int64{}
	err := conn.Select(ctx, "SELECT file, count(*) FROM "+rowIDsTable+" GROUP BY ALL", func(row engine.Row) error {
		var file, n int64
		err := row.Scan(&file, &n)
		rows[file] = n
		return err
	})
	if err != nil {
		return err
	}
	var live []int64
	for _, file := range files {
		if file.broken {
			continue
		}
		if !file.End.Valid {
			live = append(live, file.ID)
		}
		footer, err := c.footerSize(ctx, file, file.Size)
		switch {
		case err != nil:
			return err
		case rows[file.ID] != file.Rows:
			c.report(Finding{
				Code: "wrong_row_count", Table: c.name(table), Path: file.Path,
				Problem: fmt.Sprintf("the file has %s, where the catalog says %d", units.Plural(rows[file.ID], "row"), file.Rows),
				Affects: "count(*) and scans disagree " + c.when(file.Span) + ", and deletes may hit the wrong rows",
				Advice:  "if the file was replaced, put the original back; if not, correct its record_count in ducklake_data_file",
			})
		case file.FooterSize.Valid && footer != file.FooterSize.V:
			c.reportFooter(file, footer)
		}
	}
	if slices.ContainsFunc(c.stored, func(f *storedFile) bool { return f.TableID == table && f.isDelete && f.broken }) {
		return nil
	}
	return c.checkRowIDs(ctx, table, live)
}

func (c *checker) checkRowIDs(ctx context.Context, table int64, live []int64) error {
	deletes := slices.DeleteFunc(slices.Clone(c.deletes), func(f catalog.DeleteFile) bool {
		_, isLive := slices.BinarySearch(live, f.DataFileID)
		return f.End.Valid || !isLive
	})
	if err := errors.Join(c.session.Catalog.Conn().Exec(ctx, "DELETE FROM "+fileMarks), c.files.ReadDeletes(ctx, fileMarks, deletes)); err != nil {
		return err
	}
	const inlinedIDs = "temp.main.lakectl_check_inlined_ids"
	err := c.session.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		inlined, err := inventory.FindInlined(ctx, tx, table)
		if err != nil {
			return err
		}
		// Inlined rows are read later than the files were, so as of the snapshot that the check began with.
		return tx.Exec(ctx, fmt.Sprintf("CREATE OR REPLACE TEMP TABLE %s AS SELECT row_id FROM %s r WHERE %s", inlinedIDs, inlined.Rows, catalog.VisibleAt("r", c.latest.ID)))
	})
	if err != nil {
		return err
	}
	var twice int64
	err = c.session.Catalog.Conn().Get(ctx, fmt.Sprintf(`SELECT count(*) FROM (SELECT row_id FROM (
		SELECT row_id FROM %s ANTI JOIN (SELECT %s AS file, %s AS pos FROM %s UNION ALL SELECT data_file_id, pos FROM %s) USING (file, pos) WHERE %s
		UNION ALL FROM %s) GROUP BY ALL HAVING count(*) > 1)`,
		rowIDsTable, datafile.FileID, datafile.Position, fileMarks, marksTable, engine.Among("file", live), inlinedIDs), &twice)
	if twice > 0 {
		c.report(Finding{
			Code: "duplicate_row_ids", Table: c.name(table), Problem: fmt.Sprintf("the table has %s on more than one row", units.Plural(twice, "row id")),
			Affects: "rows may be there twice, as after an UPDATE that raced a compaction, and the change feed pairs the wrong rows",
			Advice:  "find them with QUALIFY count(*) OVER (PARTITION BY rowid) > 1, delete them, and insert the right ones again",
		})
	}
	return err
}
