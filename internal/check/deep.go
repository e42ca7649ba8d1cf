package check

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/inventory"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/units"
)

const (
	filesPerScan = 200
	rowIDsTable  = "temp.main.lakectl_check_rows"
)

// footerSize returns the length of a Parquet file's footer, or absent if the file does not end as one.
func (c *checker) footerSize(ctx context.Context, file *storedFile, size int64) (int64, error) {
	const tailLength = 8
	if size < tailLength {
		return absent, nil
	}
	tail, err := c.session.Storage.ReadRange(ctx, file.Path, size-tailLength, tailLength)
	if err != nil || (string(tail[4:]) != "PAR1" && string(tail[4:]) != "PARE") {
		return absent, err
	}
	return int64(binary.LittleEndian.Uint32(tail)), nil
}

// holdsItsRows reports whether a file can be read, and has as many rows as the catalog says.
func (c *checker) holdsItsRows(ctx context.Context, file *storedFile) (bool, error) {
	if err := c.session.Reach(ctx, file.Path); err != nil {
		return false, err
	}
	rows, err := c.files.CountRows(ctx, file.File)
	if failure.Of(err) == failure.Damaged {
		return false, nil
	}
	return rows == file.Rows, err
}

// reportUnreadable is for a file whose reading failed. Only a definite answer counts against the file, and any other stops the check.
func (c *checker) reportUnreadable(file *storedFile, cause error) error {
	if failure.Of(cause) != failure.Damaged || file.intact() {
		return problem.New("%s could not be read, and nothing shows that the file is at fault: %v", file.Path, cause).
			Hint("nothing was changed; run the check again").Because(cause)
	}
	c.reportLost(file, "unreadable_file", "cannot be read: "+cause.Error())
	return nil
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
		if err := c.session.Catalog.Conn().Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+rowIDsTable+" (file BIGINT, pos BIGINT, row_id BIGINT)"); err != nil {
			return err
		}
		c.bloomMisses = map[string]int{}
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
		c.reportBloomFilters(table, c.bloomMisses)
		if err := c.checkDroppedColumns(ctx, table, byTable[table]); err != nil {
			return err
		}
		if err := c.checkScanned(ctx, table, byTable[table]); err != nil {
			return err
		}
	}
	return nil
}

// scanOrSplit halves a batch that fails, until it has found the files at fault.
func (c *checker) scanOrSplit(ctx context.Context, columns []catalog.Column, batch []*storedFile) error {
	defer c.files.Reset()
	source, stated, err := c.sourceOf(ctx, columns, batch)
	if err != nil {
		return err
	}
	held, cause := c.files.Measure(ctx, source)
	switch {
	case cause == nil:
		return c.checkMeasured(ctx, source, batch, stated, held)
	case failure.Of(cause) != failure.Damaged:
		return cause
	case len(batch) > 1:
		if err := c.scanOrSplit(ctx, columns, batch[:len(batch)/2]); err != nil {
			return err
		}
		return c.scanOrSplit(ctx, columns, batch[len(batch)/2:])
	}
	// The file may be sound, and the catalog wrong about where its footer starts.
	file := batch[0]
	footer, err := c.footerSize(ctx, file, file.Size)
	if err != nil {
		return err
	}
	if footer == absent || !file.FooterSize.Valid || footer == file.FooterSize.V {
		return c.reportUnreadable(file, cause)
	}
	whole, err := c.holdsItsRows(ctx, file)
	if err != nil {
		return err
	}
	if !whole {
		return c.reportUnreadable(file, cause)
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

// sourceOf also returns the statistics that the catalog states of the files.
func (c *checker) sourceOf(ctx context.Context, columns []catalog.Column, batch []*storedFile) (source datafile.Source, stated map[int64][]catalog.ColumnStats, err error) {
	source.Columns = columns
	var ids, mappings []int64
	for _, file := range batch {
		data := c.dataFile(file.ID)
		source.Files, ids = append(source.Files, *data), append(ids, file.ID)
		if data.MappingID.Valid {
			mappings = append(mappings, data.MappingID.V)
		}
		if err := c.session.Reach(ctx, file.Path); err != nil {
			return source, nil, err
		}
	}
	err = c.session.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		if source.Mappings, err = tx.Files().NameMappings(ctx, mappings); err != nil {
			return err
		}
		stated, err = tx.Stats().OfFiles(ctx, ids)
		return err
	})
	return source, stated, err
}

// checkMeasured holds files that could be read against all that filters rely on, and notes their row ids.
func (c *checker) checkMeasured(ctx context.Context, source datafile.Source, batch []*storedFile, stated map[int64][]catalog.ColumnStats, held map[int64]datafile.Measured) error {
	for _, file := range batch {
		measured := held[file.ID]
		// Other findings come first, and say more.
		if measured.Rows != file.Rows || (file.changed() && !c.options.AcceptChangedFiles) {
			continue
		}
		c.checkStatistics(file, source.Columns, stated[file.ID], measured)
		for _, b := range c.bounds[file.TableID] {
			b.cover(measured.Stats[b.column.ID], !file.End.Valid)
		}
	}
	if err := c.checkBucketValues(ctx, source, batch); err != nil {
		return err
	}
	if err := c.checkStoredTypes(ctx, source); err != nil {
		return err
	}
	if err := c.checkBloomFilters(ctx, source, c.bloomMisses); err != nil {
		return err
	}
	rows, err := c.files.Scan(ctx, source)
	if err != nil {
		return err
	}
	return c.session.Catalog.Conn().Exec(ctx, fmt.Sprintf("INSERT INTO %s SELECT %s, %s, %s FROM %s",
		rowIDsTable, datafile.FileID, datafile.Position, datafile.RowID, rows))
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
