package check

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/repair"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/units"
)

// fileDeletes is a temporary table with the deleted positions of the delete files that were loaded last.
const fileDeletes = "temp.main.lakectl_check_deletes"

// dataDeletes is all that deletes rows of one data file.
type dataDeletes struct {
	data    catalog.DataFile
	files   []catalog.DeleteFile
	inlined int64
}

// checkDeletes looks at what deletes rows from data files. Unless the check is deep, it reads
// a delete file only where the same data file also has inlined deletes.
func (c *checker) checkDeletes(ctx context.Context) error {
	inlined, err := c.checkInlinedDeletes(ctx)
	if err != nil {
		return err
	}
	if err := c.conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+fileDeletes+" ("+datafile.DeleteColumns+")"); err != nil {
		return err
	}
	stored := map[int64]*storedFile{}
	for _, file := range c.stored {
		if file.isDelete {
			stored[file.ID] = file
		}
	}
	byData := map[int64][]catalog.DeleteFile{}
	for id := range inlined {
		byData[id] = nil
	}
	for _, file := range c.deletes {
		if stored[file.ID] != nil {
			byData[file.DataFileID] = append(byData[file.DataFileID], file)
		} else if c.dataFile(file.DataFileID) == nil && !file.End.Valid {
			c.reportStray(file.TableID, file.Begin, "a delete file", repair.RemoveDeleteFile{File: file})
		}
	}
	for done, id := range slices.Sorted(maps.Keys(byData)) {
		c.options.Progress("Reading deletes", int64(done), int64(len(byData)))
		deletes := dataDeletes{data: *c.dataFile(id), files: byData[id], inlined: inlined[id]}
		slices.SortStableFunc(deletes.files, func(a, b catalog.DeleteFile) int { return int(a.Begin - b.Begin) })
		if err := c.checkDeletesOf(ctx, deletes, stored); err != nil {
			return err
		}
	}
	return nil
}

// checkInlinedDeletes reports stray ones, and returns the number of the others on each data file.
func (c *checker) checkInlinedDeletes(ctx context.Context) (map[int64]int64, error) {
	type group struct{ table, file, snapshot, deletes int64 }
	query := "SELECT of_table, file, snapshot, count(*) FROM " + c.inlinedDeletes + " GROUP BY ALL ORDER BY ALL"
	groups, err := engine.Collect(ctx, c.conn, query, func(g *group) []any { return []any{&g.table, &g.file, &g.snapshot, &g.deletes} })
	if err != nil {
		return nil, problem.During("count the inlined deletes", err)
	}
	counts := map[int64]int64{}
	for _, g := range groups {
		file := c.dataFile(g.file)
		if file != nil && file.TableID == g.table && (!file.End.Valid || g.snapshot <= file.End.V) {
			counts[g.file] += g.deletes
			continue
		}
		// The extension's expiry leaves inlined deletes behind, harmlessly.
		// A file cannot have expired while the snapshot before the delete remains.
		before := catalog.Span{Begin: g.snapshot - 1, End: catalog.Some(g.snapshot)}
		if file != nil || len(c.retained(before)) > 0 {
			removal := repair.RemoveInlinedDeletes{TableID: g.table, DataFileID: g.file, Snapshot: g.snapshot}
			c.reportStray(g.table, g.snapshot, units.Plural(g.deletes, "inlined delete"), removal)
		}
	}
	return counts, nil
}

func (c *checker) reportStray(table, snapshot int64, what string, removal repair.Fix) {
	c.report(Finding{
		Code:    "stray_deletes",
		Table:   c.name(table),
		Problem: fmt.Sprintf("snapshot %d put %s on a data file that was gone", snapshot, what),
		Affects: "that DELETE or UPDATE raced a compaction, and the rows that it should have removed are still in the table",
		Advice: fmt.Sprintf("delete those rows again (`lakectl snapshots %d` shows the commit); "+
			"`lakectl check --repair` only clears the stray deletes", snapshot),
		fix: inCatalog(removal),
	})
}

func (c *checker) checkDeletesOf(ctx context.Context, d dataDeletes, stored map[int64]*storedFile) error {
	f := Finding{
		Table:   c.name(d.data.TableID),
		Path:    d.data.Path,
		Affects: "scans and count(*) give wrong answers, and a flush or compaction may make them permanent",
	}
	for i := 1; i < len(d.files); i++ {
		earlier, later := d.files[i-1].Span, d.files[i].Span
		if c.together(earlier, later) {
			f.Code = "duplicate_delete_files"
			f.Problem = "the data file has two delete files at once"
			f.Affects = "its rows appear twice, deleted ones among them, " + c.when(overlap(earlier, later))
		}
	}
	if f.Code == "" && d.inlined == 0 && !c.options.Deep {
		return nil
	}
	readable, err := c.tryLoadDeletes(ctx, d, stored)
	if err != nil {
		return err
	}
	if readable && f.Code == "" {
		if f.Code, f.Problem, err = c.compareDeletes(ctx, d); err != nil {
			return err
		}
	}
	if f.Code == "" {
		return nil
	}
	if readable {
		f.fix = &fix{merge: &d}
	} else {
		f.Advice = "mend its delete files first, and check again"
	}
	c.report(f)
	return nil
}

// loadDeletes leaves in [fileDeletes] the positions of just these files.
func (c *checker) loadDeletes(ctx context.Context, files []catalog.DeleteFile) error {
	if err := c.conn.Exec(ctx, "DELETE FROM "+fileDeletes); err != nil {
		return err
	}
	return c.files.ReadDeletes(ctx, fileDeletes, files)
}

// tryLoadDeletes is [checker.loadDeletes] file by file, so that it can report the one that cannot be read.
func (c *checker) tryLoadDeletes(ctx context.Context, d dataDeletes, stored map[int64]*storedFile) (readable bool, err error) {
	if err := c.conn.Exec(ctx, "DELETE FROM "+fileDeletes); err != nil {
		return false, err
	}
	for _, file := range d.files {
		if stored[file.ID].broken {
			return false, nil
		}
		if err := c.session.Reach(ctx, d.data.Path, file.Path); err != nil {
			return false, err
		}
		if err := c.files.ReadDeletes(ctx, fileDeletes, []catalog.DeleteFile{file}); err != nil {
			return false, c.reportUnreadable(stored[file.ID], err)
		}
	}
	return true, nil
}

// inlinedDeletesOf is a FROM item with the columns pos and snapshot.
func (c *checker) inlinedDeletesOf(data catalog.DataFile) string {
	return fmt.Sprintf("(SELECT pos, snapshot FROM %s WHERE file = %d AND of_table = %d)", c.inlinedDeletes, data.ID, data.TableID)
}

// compareDeletes goes by the loaded delete files.
func (c *checker) compareDeletes(ctx context.Context, d dataDeletes) (code, text string, err error) {
	var listed, inFiles, twice, beyond int64
	for _, file := range d.files {
		listed += file.Rows
	}
	// Successive delete files repeat each other's positions, so among several only the distinct ones count.
	distinct := ""
	if len(d.files) > 1 {
		distinct = "DISTINCT"
	}
	query := fmt.Sprintf(`
		SELECT (SELECT count(*) FROM %[1]s), count(*) - count(DISTINCT pos), count(*) FILTER (pos NOT BETWEEN 0 AND %[2]d - 1)
		FROM (SELECT %[3]s %[4]s AS pos FROM %[1]s UNION ALL SELECT pos FROM %[5]s)`,
		fileDeletes, d.data.Rows, distinct, datafile.Position, c.inlinedDeletesOf(d.data))
	if err := c.conn.Get(ctx, query, &inFiles, &twice, &beyond); err != nil {
		return "", "", problem.During("compare the deletes of "+d.data.Path, err)
	}
	switch {
	case beyond > 0:
		return "stray_deletes", fmt.Sprintf("the data file has %s beyond its last row", units.Plural(beyond, "deleted position")), nil
	case twice > 0:
		return "overlapping_deletes", fmt.Sprintf("the data file has %s deleted twice", units.Plural(twice, "row")), nil
	case inFiles != listed:
		text = fmt.Sprintf("the data file's delete file has %s, where the catalog says %d", units.Plural(inFiles, "position"), listed)
		return "wrong_delete_count", text, nil
	}
	return "", "", nil
}
