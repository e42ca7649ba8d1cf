package check

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/audit"
	"github.com/lakectl/lakectl/internal/catalog/repair"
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
	var total, done int64
	byTable := map[int64][]*storedFile{}
	seen := map[string]bool{} // A path in two rows is a finding already, and a scan could not tell them apart.
	for _, file := range c.stored {
		if !file.isDelete && !file.broken && !seen[file.Path] {
			seen[file.Path] = true
			byTable[file.TableID] = append(byTable[file.TableID], file)
			total++
		}
	}
	for _, table := range slices.Sorted(maps.Keys(byTable)) {
		if err := c.conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+rowIDsTable+" (file BIGINT, pos BIGINT, id BIGINT)"); err != nil {
			return err
		}
		if !c.checkTypes(table) {
			continue
		}
		c.bloomMisses = map[string]int{}
		// A file is read with the columns of the last snapshot that has it.
		byColumns := map[int64][]*storedFile{}
		for _, file := range byTable[table] {
			version := c.columns[table].ChangedAt(c.lastRetained(file))
			byColumns[version] = append(byColumns[version], file)
		}
		for _, version := range slices.Sorted(maps.Keys(byColumns)) {
			for batch := range slices.Chunk(byColumns[version], filesPerScan) {
				c.options.Progress("Reading "+c.name(table), done, total)
				if err := c.scanOrSplit(ctx, c.columns[table].At(version), batch, c.checkMeasured); err != nil {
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

// checkTypes reports a table whose values cannot be read here. Its files are still held against their sizes and checksums.
func (c *checker) checkTypes(table int64) (readable bool) {
	err := c.session.Catalog.Settings.Format().CheckTypes(c.columns[table])
	if err != nil {
		c.report(Finding{
			Code:     "unread_table",
			Severity: Warning,
			Table:    c.name(table),
			Problem:  err.Error(),
			Affects:  "the table's values were not checked, and lakectl neither flushes nor compacts it",
			Advice:   "read and maintain the table with DuckDB 2.0",
		})
	}
	return err == nil
}

// scan is a batch of files, with the statistics that the catalog states of them and those that were measured.
type scan struct {
	files  []*storedFile
	source datafile.Source
	stated map[int64][]catalog.ColumnStats
	held   map[int64]datafile.Measured
}

// judge reports what is wrong with files that could be read.
type judge func(context.Context, scan) error

// scanOrSplit halves a batch that fails, until it has found the files at fault.
func (c *checker) scanOrSplit(ctx context.Context, columns []catalog.Column, batch []*storedFile, check judge) error {
	defer c.files.Reset()
	s, err := c.prepareScan(ctx, columns, batch)
	if err != nil {
		return err
	}
	var cause error
	s.held, cause = c.files.Measure(ctx, s.source)
	switch {
	case cause == nil:
		return check(ctx, s)
	case failure.Of(cause) != failure.Damaged:
		return cause
	case len(batch) > 1:
		if err := c.scanOrSplit(ctx, columns, batch[:len(batch)/2], check); err != nil {
			return err
		}
		return c.scanOrSplit(ctx, columns, batch[len(batch)/2:], check)
	}
	return c.reportDamaged(ctx, batch[0], cause)
}

// reportDamaged allows that the file may be sound, and the catalog wrong about where its footer starts.
func (c *checker) reportDamaged(ctx context.Context, file *storedFile, cause error) error {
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
		Code:    "wrong_footer_size",
		Table:   c.name(file.TableID),
		Path:    file.Path,
		Problem: fmt.Sprintf("the file's footer has %d bytes, where the catalog says %d", footer, file.FooterSize.V),
		Affects: "the table cannot be read " + c.when(file.Span),
		fix:     inCatalog(repair.CorrectSizes{File: file.File, IsDeleteFile: file.isDelete, FooterSize: catalog.Some(footer)}),
	})
}

func (c *checker) prepareScan(ctx context.Context, columns []catalog.Column, batch []*storedFile) (scan, error) {
	s := scan{files: batch, source: datafile.Source{Columns: columns}}
	var mappings []int64
	for _, file := range batch {
		data := c.dataFile(file.ID)
		s.source.Files = append(s.source.Files, *data)
		if data.MappingID.Valid {
			mappings = append(mappings, data.MappingID.V)
		}
		if err := c.session.Reach(ctx, file.Path); err != nil {
			return s, err
		}
	}
	err := c.session.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		if s.source.Mappings, err = tx.Files().NameMappings(ctx, mappings); err != nil {
			return err
		}
		s.stated, err = tx.Stats().OfFiles(ctx, catalog.FileIDs(s.source.Files))
		return err
	})
	return s, err
}

// checkMeasured holds files that could be read against all that filters rely on, and notes their row ids.
func (c *checker) checkMeasured(ctx context.Context, s scan) error {
	for _, file := range s.files {
		measured := s.held[file.ID]
		// Other findings come first, and say more.
		if measured.Rows != file.Rows || (file.changed() && !c.options.AcceptChangedFiles) {
			continue
		}
		file.measured = true
		c.checkStatistics(file, s.source.Columns, s.stated[file.ID], measured)
		c.unbounded[file.TableID].coverFile(s.source.Columns, s.stated[file.ID], measured)
		for _, b := range c.bounds[file.TableID] {
			b.cover(measured.Stats[b.column.ID], !file.End.Valid)
		}
	}
	if err := c.checkBucketValues(ctx, s.source, s.files); err != nil {
		return err
	}
	if err := c.checkStoredTypes(ctx, s.source); err != nil {
		return err
	}
	if err := c.checkBloomFilters(ctx, s.source, c.bloomMisses); err != nil {
		return err
	}
	rows, err := c.files.Scan(ctx, s.source)
	if err != nil {
		return err
	}
	return c.conn.Exec(ctx, fmt.Sprintf("INSERT INTO %s (file, pos, id) SELECT %s, %s, %s FROM %s",
		rowIDsTable, datafile.FileID, datafile.Position, datafile.RowID, rows))
}

// checkScanned compares what was read of a table with the catalog.
func (c *checker) checkScanned(ctx context.Context, table int64, files []*storedFile) error {
	rows := map[int64]int64{}
	err := c.conn.Select(ctx, "SELECT file, count(*) FROM "+rowIDsTable+" GROUP BY ALL", func(row engine.Row) error {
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
				Code:    "wrong_row_count",
				Table:   c.name(table),
				Path:    file.Path,
				Problem: fmt.Sprintf("the file has %s, where the catalog says %d", units.Plural(rows[file.ID], "row"), file.Rows),
				Affects: "count(*) and scans disagree " + c.when(file.Span) + ", and deletes may hit the wrong rows",
				Advice:  "if the file was replaced, put the original back; if not, " + audit.CorrectRowCount,
			})
		case file.FooterSize.Valid && footer != file.FooterSize.V:
			c.reportFooter(file, footer)
		}
	}
	lacksDeletes := slices.ContainsFunc(c.stored, func(f *storedFile) bool { return f.TableID == table && f.isDelete && f.broken })
	if lacksDeletes || len(c.misnamed) > 0 {
		return nil
	}
	return c.checkRowIDs(ctx, table, live)
}

func (c *checker) checkRowIDs(ctx context.Context, table int64, live []int64) error {
	deletes := slices.DeleteFunc(slices.Clone(c.deletes), func(f catalog.DeleteFile) bool {
		_, isLive := slices.BinarySearch(live, f.DataFileID)
		return f.End.Valid || !isLive
	})
	if err := c.loadDeletes(ctx, deletes); err != nil {
		return err
	}
	query := `
		WITH deleted(file, pos) AS (
			SELECT ` + datafile.FileID + `, ` + datafile.Position + ` FROM ` + fileDeletes + `
			UNION ALL SELECT file, pos FROM ` + c.inlinedDeletes + `),
		visible AS (
			SELECT id FROM ` + rowIDsTable + ` ANTI JOIN deleted USING (file, pos) WHERE ` + engine.Among("file", live) + `
			UNION ALL SELECT id FROM ` + c.inlinedRowIDs + ` WHERE of_table = ` + fmt.Sprint(table) + `)
		SELECT count(*) FROM (SELECT id FROM visible GROUP BY ALL HAVING count(*) > 1)`
	var twice int64
	if err := c.conn.Get(ctx, query, &twice); err != nil {
		return problem.During("compare the row ids of "+c.name(table), err)
	}
	if twice > 0 {
		c.report(Finding{
			Code:    "duplicate_row_ids",
			Table:   c.name(table),
			Problem: fmt.Sprintf("the table has %s on more than one row", units.Plural(twice, "row id")),
			Affects: "rows may be there twice, as after an UPDATE that raced a compaction, and the change feed pairs the wrong rows",
			Advice:  "find them with QUALIFY count(*) OVER (PARTITION BY rowid) > 1, delete them, and insert the right ones again",
		})
	}
	return nil
}
