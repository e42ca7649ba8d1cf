package translate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/session"
)

// Reading is a table as one catalog transaction saw it. It ends with the table's next one.
type Reading struct {
	*Table
	lake *session.Session
	// Present is the table's shape at the newest snapshot that is translated. That of an earlier one is made to agree with it.
	Present *Shape

	inlined []inlinedTable
	deletes deleteTables
	// prefix begins the names of its tables in the engine, which created lists.
	prefix  string
	created []string
}

// Read reads, in a transaction, all that is needed to translate the snapshots from oldest to newest. The caller closes the result.
func (t *Table) Read(ctx context.Context, lake *session.Session, tx *catalog.Tx, oldest, newest int64) (_ *Reading, err error) {
	r := &Reading{Table: t, lake: lake, prefix: "iceberg_" + strings.ReplaceAll(uuid.NewString(), "-", "")}
	if err := t.readFiles(ctx, tx); err != nil {
		return nil, err
	}
	if err := t.readDefinition(ctx, tx); err != nil {
		return nil, err
	}
	comments, err := tx.Tables().Comments(ctx, t.id, newest)
	if err != nil {
		return nil, err
	}
	if err := r.settlePresent(newest, comments); err != nil {
		return nil, err
	}
	if err := r.readInlined(ctx, tx, oldest, newest); err != nil {
		return nil, err
	}
	if r.deletes.inlined, err = tx.Inlined().ExportDeletes(ctx, r.newName(), t.id); err != nil {
		return nil, err
	}
	r.created = append(r.created, r.deletes.inlined)
	return r, nil
}

func (r *Reading) newName() string { return fmt.Sprint(r.prefix, "_", len(r.created)) }

// Close frees what the engine holds for the reading.
func (r *Reading) Close(ctx context.Context) {
	for _, table := range r.created {
		_ = r.lake.Conn().Exec(context.WithoutCancel(ctx), "DROP TABLE IF EXISTS "+table) // It only takes memory.
	}
}

// File is a data file of an Iceberg snapshot.
type File struct {
	// Source is the lake's file. For the inlined rows it has only their number.
	Source *catalog.DataFile
	// Deleted is the number of its rows that are not in the snapshot.
	Deleted int64
	// Obstacle is what keeps Iceberg from reading it in place, if anything does. Then it takes a copy without those rows.
	Obstacle Obstacle
	// Key and DeleteKey change whenever the file or its position deletes must be written again. DeleteKey is empty if it has none.
	Key, DeleteKey string
	// Data and Deletes are what a manifest lists. The caller sets them to what was written for the keys, now or earlier.
	Data, Deletes Listed

	shape     *Shape
	snapshot  int64
	file      *file // nil for the inlined rows
	stored    *stored
	fit       *fit
	constants constants
}

// IsCopied reports whether Iceberg is given a file other than the lake's.
func (f *File) IsCopied() bool { return f.Obstacle.Kind != None }

// Obstacle is why a file cannot be read in place.
type Obstacle struct {
	Kind ObstacleKind
	// Column is the one that would be [Misread].
	Column string
}

// ObstacleKind is a kind of [Obstacle].
type ObstacleKind int

// The kinds.
const (
	None      ObstacleKind = iota
	Inlined                // the rows are in the catalog
	Encrypted              // Iceberg's readers would need the key
	Mapped                 // the lake finds the columns by names that Iceberg is not told
	Misread                // Iceberg would fail on a column, or give other values
)

// Listed is a file as a manifest names it.
type Listed struct {
	Path     string `json:"path"`
	Rows     int64  `json:"rows"`
	Size     int64  `json:"size"`
	Snapshot int64  `json:"snapshot"`
	Sequence int64  `json:"sequence"`
}

// Files returns the files of a group at a snapshot, and the span of snapshots around it at which they are the same.
func (r *Reading) Files(ctx context.Context, group *Group, shape *Shape, snapshot int64) ([]*File, catalog.Span, error) {
	var same catalog.Span
	var visible []*file
	for _, f := range group.files() {
		same = narrow(same, snapshot, f.Span)
		if f.Covers(snapshot) {
			visible = append(visible, f)
		}
	}
	if err := r.findHidden(ctx, visible, snapshot); err != nil {
		return nil, same, err
	}
	var files []*File
	var digests []string
	for _, f := range visible {
		rows, _ := f.hiddenAt(snapshot)
		same = narrow(same, snapshot, rows.Span)
		if rows.count < f.Rows {
			files = append(files, &File{Source: &f.DataFile, Deleted: rows.count, shape: shape, snapshot: snapshot, file: f})
			digests = append(digests, rows.digest)
		}
	}
	if err := r.examine(ctx, files); err != nil {
		return nil, same, err
	}
	for i, f := range files {
		f.setKeys(f.Source.Path, digests[i])
	}
	return files, same, nil
}

// setKeys spells the keys as exports have stored them.
func (f *File) setKeys(name, deleted string) {
	switch {
	case f.IsCopied():
		f.Key = name + " less " + deleted + " as " + f.shape.copyDigest + " by " + f.shape.fieldsDigest
	case deleted != "":
		f.Key = name + " by " + f.shape.fieldsDigest
		f.DeleteKey = f.Key + " deletes " + deleted
	default:
		f.Key = name + " by " + f.shape.fieldsDigest
	}
}

// narrow shortens a span around a snapshot, so that another span neither begins nor ends within it.
func narrow(around catalog.Span, snapshot int64, other catalog.Span) catalog.Span {
	for _, edge := range []catalog.Optional{catalog.Some(other.Begin), other.End} {
		switch {
		case !edge.Valid:
		case edge.V <= snapshot:
			around.Begin = max(around.Begin, edge.V)
		case !around.End.Valid || edge.V < around.End.V:
			around.End = edge
		}
	}
	return around
}

// examine leaves each file where it is, unless an Iceberg reader would fail on it or read it differently.
func (r *Reading) examine(ctx context.Context, files []*File) error {
	var unread []*file
	for _, f := range files {
		if f.file.stored == nil && r.obstacleInCatalog(f.file).Kind == None {
			unread = append(unread, f.file)
		}
	}
	footers := make([]*footer.Footer, len(unread))
	err := foreign.Each(ctx, r.lake.DataPath(), len(unread), func(ctx context.Context, i int) (err error) {
		footers[i], err = footer.Read(ctx, r.lake.Storage, unread[i].Path)
		return err
	})
	if err != nil {
		return err
	}
	for i, f := range unread {
		f.stored = r.condense(footers[i])
	}
	for _, f := range files {
		f.Obstacle = r.obstacleInCatalog(f.file)
		if !f.IsCopied() {
			f.stored = f.file.stored
			f.fit = r.fitOf(f.shape, f.stored.layout, f.Source.MappingID)
			f.Obstacle = f.fit.obstacle
		}
	}
	return r.findConstants(ctx, files)
}

func (r *Reading) obstacleInCatalog(f *file) Obstacle {
	switch {
	case f.Key != "":
		return Obstacle{Kind: Encrypted}
	case f.MappingID.Valid && !r.rules.InPlace:
		return Obstacle{Kind: Mapped}
	}
	return Obstacle{}
}

// HasEncryptedFiles reports whether a file of any snapshot has a key.
func (t *Table) HasEncryptedFiles() bool {
	for _, r := range t.ranges {
		if slices.ContainsFunc(r.files, func(f *file) bool { return f.Key != "" }) {
			return true
		}
	}
	return false
}
