package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/units"
)

// savedTable keeps what repairs changed. It is in the catalog, so that it commits with them and keys stay out of the data path.
const savedTable = "lakectl_repair"

// fix is how one finding is mended.
type fix struct {
	table int64
	// What the snapshot records, so that other clients' open transactions on the table fail.
	altersTable, movesFiles, dropsRows bool

	edits      []edit
	merge      *merge
	nextFileID int64
	// accepted gets the checksum that the check found.
	accepted *storedFile
	// copyFrom is where a file lies that belongs at copyTo.
	copyFrom, copyTo             string
	protects, addsSchemaVersions bool
}

// edit changes rows of a catalog table, in SQL that every backend understands. Without set it deletes them.
type edit struct {
	in, where, set string
	// keepOne leaves one of the rows, which are all alike.
	keepOne bool
}

// merge replaces all the marks on a data file by one delete file, in which each row has its first deletion.
type merge struct {
	data    catalog.DataFile
	deletes []catalog.DeleteFile
	written catalog.DeleteFile
}

// forget takes a lost data file out of every snapshot.
func (c *checker) forget(file *storedFile) *fix {
	f := &fix{table: file.TableID, movesFiles: true, dropsRows: !file.End.Valid}
	for _, in := range []string{"ducklake_data_file", "ducklake_delete_file", "ducklake_file_column_stats", "ducklake_file_variant_stats", "ducklake_file_partition_value"} {
		f.edits = append(f.edits, edit{in: in, where: fmt.Sprintf("data_file_id = %d", file.ID)})
	}
	f.edits = append(f.edits, edit{in: catalog.MarksTable(file.TableID), where: fmt.Sprintf("file_id = %d", file.ID)}, edit{
		in: "ducklake_table_stats", where: fmt.Sprintf("table_id = %d AND record_count >= %d AND file_size_bytes >= %d", file.TableID, file.Rows, file.Size),
		set: fmt.Sprintf("record_count = record_count - %d, file_size_bytes = file_size_bytes - %d", file.Rows, file.Size),
	})
	return f
}

// Repair mends every repairable finding in one transaction, after saving the catalog rows that it
// changes. If another writer has changed one of their tables since the check, it returns [ducklake.ErrConflict].
func (r *Report) Repair(ctx context.Context, author, message string) error {
	c := r.checker
	var fixes []*fix
	for _, f := range r.Findings {
		if f.Repairable && !f.Repaired {
			fixes = append(fixes, f.fix)
		}
	}
	if len(fixes) == 0 {
		return nil
	}
	// Files are forgotten last, which also takes away a delete file just merged for one.
	slices.SortStableFunc(fixes, func(a, b *fix) int { return len(a.edits) - len(b.edits) })
	if message == "" {
		message = "Repair " + units.Plural(len(fixes), "problem")
	}
	id := time.Now().UTC().Format(time.RFC3339Nano)
	if err := c.copyMisplaced(ctx, fixes); err != nil {
		return err
	}
	written, err := c.writeMerges(ctx, fixes)
	if err == nil {
		r.Snapshot, err = c.commit(ctx, fixes, id, catalog.SnapshotInfo{Author: author, Message: message, ExtraInfo: catalog.StepInfo("repair")})
	}
	if err != nil {
		return errors.Join(err, reclaim.Discard(context.WithoutCancel(ctx), c.session.Catalog, c.session.Storage, written))
	}
	for i := range r.Findings {
		r.Findings[i].Repaired = r.Findings[i].Repairable
	}
	r.SavedIn, r.RepairID, r.Sound = savedTable, id, r.Err() == nil
	return nil
}

func (c *checker) copyMisplaced(ctx context.Context, fixes []*fix) error {
	for _, f := range fixes {
		if f.copyFrom == "" {
			continue
		}
		if err := c.session.Storage.Copy(ctx, f.copyFrom, f.copyTo); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) writeMerges(ctx context.Context, fixes []*fix) (written []string, err error) {
	for _, f := range fixes {
		m := f.merge
		if m == nil {
			continue
		}
		for i := range m.deletes {
			m.deletes[i].Checksum = c.checksums.Of(m.deletes[i].File)
		}
		if err := errors.Join(c.session.Catalog.Conn().Exec(ctx, "DELETE FROM "+fileMarks), c.files.ReadDeletes(ctx, fileMarks, m.deletes)); err != nil {
			return written, err
		}
		marks := fmt.Sprintf(`(FROM (SELECT %[1]s, %[2]s FROM %[3]s UNION ALL SELECT pos, begin_snapshot FROM %[4]s WHERE data_file_id = %[5]d AND table_id = %[6]d)
			WHERE %[1]s BETWEEN 0 AND %[7]d - 1)`, datafile.Position, datafile.Died, fileMarks, marksTable, m.data.ID, f.table, m.data.Rows)
		m.written, err = c.files.WriteDeletes(ctx, datafile.TargetOf(c.session.Catalog.Settings, c.tables[f.table]), m.data, marks)
		if m.written.Path != "" {
			written = append(written, m.written.Path)
		}
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (c *checker) commit(ctx context.Context, fixes []*fix, id string, info catalog.SnapshotInfo) (*int64, error) {
	var nextFileID int64
	for _, f := range fixes {
		nextFileID = max(nextFileID, f.nextFileID)
		for _, change := range f.changes() {
			if !slices.Contains(info.Changes, change) {
				info.Changes = append(info.Changes, change)
			}
		}
		info.NewSchemaVersion = info.NewSchemaVersion || f.altersTable
	}
	if len(info.Changes) == 0 && nextFileID == 0 {
		return nil, c.session.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error { return c.apply(ctx, &catalog.Commit{Tx: tx}, fixes, id) })
	}
	if len(info.Changes) == 0 {
		info.Changes = catalog.FilesMoved(c.stored[0].TableID) // A snapshot must record something.
	}
	made, err := c.session.Catalog.Commit(ctx, func(commit *catalog.Commit) error {
		if err := commit.State().Lock(ctx); err != nil {
			return err
		}
		if err := c.checkUnchanged(ctx, commit, info.Changes); err != nil {
			return err
		}
		commit.Base.NextFileID = max(commit.Base.NextFileID, nextFileID)
		commit.Begin(info)
		return c.apply(ctx, commit, fixes, id)
	})
	if err != nil {
		return nil, err
	}
	return &made.ID, nil
}

func (f *fix) changes() []catalog.Change {
	var changes []catalog.Change
	if f.altersTable {
		changes = append(changes, catalog.TableChange(catalog.AlteredTable, f.table))
	}
	if f.dropsRows {
		changes = append(changes, catalog.TableChange(catalog.DeletedFrom, f.table))
	}
	if f.movesFiles {
		changes = append(changes, catalog.FilesMoved(f.table)...)
	}
	return changes
}

// checkUnchanged refuses if a commit since the check touched one of the tables, or may have.
func (c *checker) checkUnchanged(ctx context.Context, commit *catalog.Commit, own []catalog.Change) error {
	since, err := engine.Column[string](ctx, commit.Conn,
		"SELECT coalesce(changes_made, '') FROM ducklake_snapshot_changes WHERE snapshot_id > "+strconv.FormatInt(c.latest.ID, 10))
	if err != nil {
		return err
	}
	changed := int64(len(since)) != commit.Base.ID-c.latest.ID
	for _, text := range since {
		for _, other := range catalog.ParseChanges(text) {
			changed = changed || slices.ContainsFunc(own, func(change catalog.Change) bool { return change.Object == other.Object })
		}
	}
	if changed {
		return problem.New("the lake changed while it was being checked, so nothing was repaired").Hint("run the repair again").Kind(problem.ErrConflict)
	}
	return nil
}

func (c *checker) apply(ctx context.Context, commit *catalog.Commit, fixes []*fix, id string) error {
	if err := commit.CreateTable(ctx, savedTable, "repair_id VARCHAR NOT NULL, table_name VARCHAR NOT NULL, old_row VARCHAR NOT NULL"); err != nil {
		return err
	}
	for _, f := range fixes {
		edits := f.edits
		if f.merge != nil {
			edits = []edit{
				{in: "ducklake_delete_file", where: fmt.Sprintf("data_file_id = %d", f.merge.data.ID)},
				{in: catalog.MarksTable(f.table), where: fmt.Sprintf("file_id = %d", f.merge.data.ID)},
			}
		}
		for _, e := range edits {
			if err := e.apply(ctx, commit.Tx, id); err != nil {
				return err
			}
		}
		if err := c.complete(ctx, commit, f); err != nil {
			return err
		}
	}
	return nil
}

// complete does the part of a fix that is no edit.
func (c *checker) complete(ctx context.Context, commit *catalog.Commit, f *fix) error {
	switch {
	case f.merge != nil && f.merge.written.Rows > 0:
		written := &f.merge.written
		written.ID = commit.NewFileID()
		if err := commit.Checksums().Add(ctx, []catalog.File{written.File}); err != nil {
			return err
		}
		return commit.AddDeleteFiles(ctx, c.tables[f.table].Dir, []catalog.DeleteFile{*written})
	case f.accepted != nil:
		file := f.accepted.File
		file.Checksum = f.accepted.found
		if err := commit.Checksums().Forget(ctx, []int64{file.ID}); err != nil {
			return err
		}
		return commit.Checksums().Add(ctx, []catalog.File{file})
	case f.addsSchemaVersions:
		return commit.Inlined().AddMissingSchemaVersions(ctx)
	case f.protects:
		return state.Protect(ctx, commit.Tx)
	}
	return nil
}

func (e edit) apply(ctx context.Context, tx *catalog.Tx, id string) error {
	if has, err := tx.Has(ctx, e.in); !has || err != nil {
		return err
	}
	const before = "temp.main.lakectl_before"
	if err := tx.Exec(ctx, fmt.Sprintf("CREATE OR REPLACE TEMP TABLE %s AS FROM %s WHERE %s", before, e.in, e.where)); err != nil {
		return err
	}
	if err := tx.Exec(ctx, fmt.Sprintf("INSERT INTO %s SELECT %s, %s, to_json(r)::VARCHAR FROM %s r", savedTable, engine.Literal(id), engine.Literal(e.in), before)); err != nil {
		return err
	}
	if e.set != "" {
		return tx.NativeExec(ctx, "UPDATE "+tx.NativeTable(e.in)+" SET "+e.set+" WHERE "+e.where)
	}
	if err := tx.NativeExec(ctx, "DELETE FROM "+tx.NativeTable(e.in)+" WHERE "+e.where); err != nil || !e.keepOne {
		return err
	}
	return tx.Exec(ctx, "INSERT INTO "+e.in+" SELECT DISTINCT * FROM "+before)
}
