package check

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/units"
)

// fileMarks is a temporary table with the marks of the delete files read so far.
const fileMarks = "temp.main.lakectl_check_marks"

// checkMarks looks at what deletes rows from data files. Unless the check is deep, it reads
// a delete file only where the catalog also has marks on the same data file.
func (c *checker) checkMarks(ctx context.Context) error {
	conn := c.session.Catalog.Conn()
	inlined, err := c.checkInlinedMarks(ctx)
	if err != nil {
		return err
	}
	if err := conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+fileMarks+" ("+datafile.MarkColumns+")"); err != nil {
		return err
	}
	stored, byData := map[int64]*storedFile{}, map[int64][]catalog.DeleteFile{}
	for _, file := range c.stored {
		if file.isDelete {
			stored[file.ID] = file
		}
	}
	for _, file := range c.deletes {
		if stored[file.ID] != nil {
			byData[file.DataFileID] = append(byData[file.DataFileID], file)
		} else if c.dataFile(file.DataFileID) == nil && !file.End.Valid {
			c.report(c.stray(file.TableID, file.Begin, "a delete file", edit{in: "ducklake_delete_file", where: fmt.Sprintf("delete_file_id = %d", file.ID)}))
		}
	}
	for id := range inlined {
		byData[id] = slices.Clip(byData[id])
	}
	for done, id := range slices.Sorted(maps.Keys(byData)) {
		c.options.Progress("Reading deletes", int64(done), int64(len(byData)))
		files := byData[id]
		slices.SortStableFunc(files, func(a, b catalog.DeleteFile) int { return int(a.Begin - b.Begin) })
		if err := c.checkMarksOf(ctx, c.dataFile(id), files, stored, inlined[id]); err != nil {
			return err
		}
	}
	return nil
}

// checkInlinedMarks reports stray marks, and returns the number of the others on each data file.
func (c *checker) checkInlinedMarks(ctx context.Context) (map[int64]int64, error) {
	type group struct{ table, file, snapshot, marks int64 }
	groups, err := engine.Collect(ctx, c.session.Catalog.Conn(),
		"SELECT table_id, data_file_id, begin_snapshot, count(*) FROM "+marksTable+" GROUP BY ALL ORDER BY ALL",
		func(g *group) []any { return []any{&g.table, &g.file, &g.snapshot, &g.marks} })
	counts := map[int64]int64{}
	for _, g := range groups {
		file := c.dataFile(g.file)
		switch {
		case file != nil && file.TableID == g.table && (!file.End.Valid || g.snapshot <= file.End.V):
			counts[g.file] += g.marks
		// The extension's expiry leaves marks behind, harmlessly. A file cannot have expired while the snapshot before the mark remains.
		case file != nil || len(c.retained(catalog.Span{Begin: g.snapshot - 1, End: catalog.Some(g.snapshot)})) > 0:
			c.report(c.stray(g.table, g.snapshot, units.Plural(g.marks, "delete mark"),
				edit{in: catalog.MarksTable(g.table), where: fmt.Sprintf("file_id = %d AND begin_snapshot = %d", g.file, g.snapshot)}))
		}
	}
	return counts, err
}

func (c *checker) stray(table, snapshot int64, what string, removal edit) Finding {
	return Finding{
		Code: "stray_deletes", Table: c.name(table), Problem: fmt.Sprintf("snapshot %d put %s on a data file that was gone", snapshot, what),
		Affects: "that DELETE or UPDATE raced a compaction, and the rows that it should have removed are still in the table",
		Advice:  fmt.Sprintf("delete those rows again (`lakectl snapshots %d` shows the commit); `lakectl check --repair` only clears the marks", snapshot),
		fix:     &fix{table: table, movesFiles: true, edits: []edit{removal}},
	}
}

func (c *checker) checkMarksOf(ctx context.Context, data *catalog.DataFile, files []catalog.DeleteFile, stored map[int64]*storedFile, inlined int64) error {
	f := Finding{Table: c.name(data.TableID), Path: data.Path, Affects: "scans and count(*) give wrong answers, and a flush or compaction may make them permanent"}
	for i := 1; i < len(files); i++ {
		if c.together(files[i-1].Span, files[i].Span) {
			f.Code, f.Problem = "duplicate_delete_files", "the data file has two delete files at once"
			f.Affects = "its rows appear twice, deleted ones among them, " + c.when(overlap(files[i-1].Span, files[i].Span))
		}
	}
	if f.Code == "" && inlined == 0 && !c.options.Deep {
		return nil
	}
	readable, err := c.readMarks(ctx, data, files, stored)
	if err != nil {
		return err
	}
	if readable && f.Code == "" {
		if f.Code, f.Problem, err = c.compareMarks(ctx, data, files); err != nil {
			return err
		}
	}
	if f.Code == "" {
		return nil
	}
	if f.Advice = "mend its delete files first, and check again"; readable {
		f.Advice, f.fix = "", &fix{table: data.TableID, movesFiles: true, merge: &merge{data: *data, deletes: files}}
	}
	c.report(f)
	return nil
}

// readMarks fills fileMarks with the marks of one data file's delete files, and reports whether it could.
func (c *checker) readMarks(ctx context.Context, data *catalog.DataFile, files []catalog.DeleteFile, stored map[int64]*storedFile) (bool, error) {
	if err := c.session.Catalog.Conn().Exec(ctx, "DELETE FROM "+fileMarks); err != nil {
		return false, err
	}
	for _, file := range files {
		if stored[file.ID].broken {
			return false, nil
		}
		if err := c.session.Reach(ctx, data.Path, file.Path); err != nil {
			return false, err
		}
		if err := c.files.ReadDeletes(ctx, fileMarks, []catalog.DeleteFile{file}); err != nil {
			return false, c.reportUnreadable(stored[file.ID], err)
		}
	}
	return true, nil
}

func (c *checker) compareMarks(ctx context.Context, data *catalog.DataFile, files []catalog.DeleteFile) (code, text string, err error) {
	var listed, inFiles, twice, beyond int64
	for _, file := range files {
		listed += file.Rows
	}
	// Successive delete files repeat each other's marks, so among several only the distinct ones count.
	distinct := ""
	if len(files) > 1 {
		distinct = "DISTINCT"
	}
	err = c.session.Catalog.Conn().Get(ctx, fmt.Sprintf(`
		SELECT (SELECT count(*) FROM %[1]s), count(*) - count(DISTINCT pos), count(*) FILTER (pos NOT BETWEEN 0 AND %[2]d - 1)
		FROM (SELECT %[3]s %[4]s AS pos FROM %[1]s UNION ALL SELECT pos FROM %[5]s WHERE data_file_id = %[6]d AND table_id = %[7]d)`,
		fileMarks, data.Rows, distinct, datafile.Position, marksTable, data.ID, data.TableID), &inFiles, &twice, &beyond)
	switch {
	case beyond > 0:
		return "stray_deletes", fmt.Sprintf("the data file has %s beyond its last row", units.Plural(beyond, "delete mark")), err
	case twice > 0:
		return "overlapping_deletes", fmt.Sprintf("the data file has %s deleted twice", units.Plural(twice, "row")), err
	case inFiles != listed:
		return "wrong_delete_count", fmt.Sprintf("the data file's delete file has %s, where the catalog says %d", units.Plural(inFiles, "mark"), listed), err
	}
	return "", "", err
}
