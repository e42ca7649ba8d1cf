package state

import (
	"context"
	"fmt"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

// SeriesPurpose is that of the hold of a [Series].
const SeriesPurpose = "backups"

var (
	backups = backend.LazyTable{
		Name: "lakectl_backup",
		Definition: `hold_id VARCHAR NOT NULL, name VARCHAR NOT NULL, saved_at BIGINT NOT NULL,
		size BIGINT NOT NULL, revision VARCHAR NOT NULL`,
	}
	// The backups from named_from on name the path, up to but without the one at named_until.
	backupFiles = backend.LazyTable{
		Name:       "lakectl_backup_file",
		Definition: "hold_id VARCHAR NOT NULL, path VARCHAR NOT NULL, named_from BIGINT NOT NULL, named_until BIGINT",
	}
)

// Series is the id of the backups that one catalog keeps making to one destination, and of the one hold that they share.
// A file has one row however many of them name it, so a backup costs only the rows of the files that came or went.
type Series string

// Saved is a backup of a series. It is recorded before its file is written.
type Saved struct {
	Name     string
	Time     time.Time
	Size     int64
	Revision string
}

// FileChanges is how a catalog's files differ from those of a series' newest backup.
type FileChanges struct{ Added, Gone []string }

func (s Series) condition() string { return "hold_id = " + engine.Literal(string(s)) }

// Backups returns those on record, oldest first.
func (s Series) Backups(ctx context.Context, tx *catalog.Tx) ([]Saved, error) {
	return collect(ctx, tx, backups, "SELECT name, saved_at, size, revision FROM lakectl_backup WHERE "+s.condition()+" ORDER BY saved_at",
		func(b *Saved) []any { return []any{&b.Name, moment{&b.Time}, &b.Size, &b.Revision} })
}

// Hold returns nil if the series has none in force.
func (s Series) Hold(ctx context.Context, tx *catalog.Tx, now time.Time) (*Hold, error) {
	all, err := Holds(ctx, tx)
	for _, hold := range all {
		if hold.ID == string(s) && !hold.Lapsed(now) {
			return &hold, err
		}
	}
	return nil, err
}

// Renew moves the end of the series' hold.
func (s Series) Renew(ctx context.Context, tx *catalog.Tx, until time.Time) error {
	if err := tx.State().Lock(ctx); err != nil {
		return err
	}
	update := backend.Update{Table: holds.Name, Set: map[string]string{"keep_until": fmt.Sprint(until.UnixMicro())}, Where: s.condition()}
	if err := backend.Of(tx).Update(ctx, update); err != nil {
		return err
	}
	return tx.Options().Suspend(ctx)
}

// Changes compares the catalog's files with those that the series holds for its newest backup.
func (s Series) Changes(ctx context.Context, tx *catalog.Tx) (changes FileChanges, err error) {
	sql := backend.Of(tx)
	named := "SELECT path FROM " + tx.Files().Rows()
	has, err := sql.Has(ctx, backupFiles.Name)
	if err != nil {
		return changes, err
	}
	if !has {
		changes.Added, err = engine.Column[string](ctx, sql.Conn, named)
		return changes, err
	}
	query := fmt.Sprintf(`
		SELECT path, held.path IS NULL FROM (%s) named FULL JOIN (%s) held USING (path)
		WHERE named.path IS NULL OR held.path IS NULL`, named, s.openPaths())
	err = sql.Select(ctx, query, func(row engine.Row) error {
		var path string
		var added bool
		err := row.Scan(&path, &added)
		if added {
			changes.Added = append(changes.Added, path)
		} else {
			changes.Gone = append(changes.Gone, path)
		}
		return err
	})
	return changes, err
}

// openPaths is a query for the files that the catalog named when the series last looked.
func (s Series) openPaths() string {
	return "SELECT path FROM lakectl_backup_file WHERE named_until IS NULL AND " + s.condition()
}

// CatchUp brings the hold up to the catalog's present files, for backups from now on. No path leaves
// the database, so it suits many changes. The series must have its hold.
func (s Series) CatchUp(ctx context.Context, tx *catalog.Tx, now time.Time) error {
	sql := backend.Of(tx)
	for _, table := range []backend.LazyTable{backupFiles, heldFiles} {
		if err := table.Create(ctx, sql); err != nil {
			return err
		}
	}
	named := "SELECT path FROM " + tx.Files().Rows()
	err := sql.Update(ctx, backend.Update{
		Table: backupFiles.Name,
		Set:   map[string]string{"named_until": fmt.Sprint(now.UnixMicro())},
		Where: "t.named_until IS NULL AND t." + s.condition() + " AND t.path NOT IN (" + named + ")",
	})
	if err != nil {
		return err
	}
	id, added := engine.Literal(string(s)), "("+named+" EXCEPT "+s.openPaths()+")"
	if err := sql.InsertFrom(ctx, heldFiles.Name, heldFiles.Columns(), "SELECT "+id+", path FROM "+added); err != nil {
		return err
	}
	spans := fmt.Sprintf("SELECT %s, path, %d, NULL::BIGINT FROM %s", id, now.UnixMicro(), added)
	return sql.InsertFrom(ctx, backupFiles.Name, backupFiles.Columns(), spans)
}

// Add records a backup, and holds the files that it is the first to name. The series must have its hold.
func (s Series) Add(ctx context.Context, tx *catalog.Tx, backup Saved, changes FileChanges) error {
	at := backup.Time.UnixMicro()
	if err := insert(ctx, tx, backups, []any{string(s), backup.Name, at, backup.Size, backup.Revision}); err != nil {
		return err
	}
	if err := s.endFiles(ctx, tx, changes.Gone, at); err != nil {
		return err
	}
	var spans, held [][]any
	for _, path := range changes.Added {
		spans = append(spans, []any{string(s), path, at, nil})
		held = append(held, []any{string(s), path})
	}
	if err := insert(ctx, tx, backupFiles, spans...); err != nil {
		return err
	}
	return insert(ctx, tx, heldFiles, held...)
}

func (s Series) endFiles(ctx context.Context, tx *catalog.Tx, paths []string, at int64) error {
	if len(paths) == 0 {
		return nil
	}
	gone := backend.NewRows("lakectl_gone", "gone_path")
	for _, path := range paths {
		gone.Add(path)
	}
	if err := backend.Of(tx).Stage(ctx, "gone_path VARCHAR", gone); err != nil {
		return err
	}
	return backend.Of(tx).Update(ctx, backend.Update{
		Table: backupFiles.Name,
		Set:   map[string]string{"named_until": fmt.Sprint(at)},
		From:  gone.Table(),
		Where: "t.path = gone_path AND named_until IS NULL AND " + s.condition(),
	})
}

// Remove takes backups off the record, and lets go of the files that no other one names.
func (s Series) Remove(ctx context.Context, tx *catalog.Tx, names []string) error {
	if _, err := remove(ctx, tx, backups, s.condition()+" AND name IN ("+engine.Literals(names)+")"); err != nil {
		return err
	}
	freed, err := remove(ctx, tx, backupFiles, "t."+s.condition()+` AND t.named_until IS NOT NULL AND NOT EXISTS (
		FROM lakectl_backup b WHERE b.`+s.condition()+" AND b.saved_at >= t.named_from AND b.saved_at < t.named_until)")
	if err != nil || freed == 0 {
		return err
	}
	_, err = remove(ctx, tx, heldFiles, "t."+s.condition()+
		" AND t.path NOT IN (SELECT f.path FROM lakectl_backup_file f WHERE f."+s.condition()+")")
	return err
}

// Unnamed returns the files that a backup was the first to name, and that the catalog has let go of since.
func (s Series) Unnamed(ctx context.Context, tx *catalog.Tx, backup Saved) ([]string, error) {
	query := fmt.Sprintf("SELECT path FROM lakectl_backup_file WHERE %s AND named_from = %d EXCEPT SELECT path FROM %s",
		s.condition(), backup.Time.UnixMicro(), tx.Files().Rows())
	return collect(ctx, tx, backupFiles, query, func(path *string) []any { return []any{path} })
}

// ForgetBackups is for a copied catalog, which must not delete the original's backups. Their holds stay until they lapse.
func ForgetBackups(ctx context.Context, tx *catalog.Tx) error {
	for _, table := range []backend.LazyTable{backups, backupFiles} {
		if _, err := remove(ctx, tx, table, "true"); err != nil {
			return err
		}
	}
	return nil
}

// LastBackup returns the time of the newest backup on record, of a series or not. It is zero if there is none.
func LastBackup(ctx context.Context, tx *catalog.Tx) (last time.Time, err error) {
	for table, query := range map[backend.LazyTable]string{
		backups: "SELECT max(saved_at) FROM lakectl_backup",
		holds:   "SELECT max(created_at) FROM lakectl_hold WHERE purpose = " + engine.Literal(BackupPurpose),
	} {
		times, err := collect(ctx, tx, table, query, func(t *time.Time) []any { return []any{moment{t}} })
		if err != nil {
			return last, err
		}
		if len(times) > 0 && times[0].After(last) {
			last = times[0]
		}
	}
	return last, nil
}
