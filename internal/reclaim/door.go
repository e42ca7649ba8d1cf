package reclaim

import (
	"context"
	"path"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/storage"
)

// Verdict is what the door says of a file.
type Verdict int

// The verdicts. Only the first lets a file through.
const (
	Free     Verdict = iota
	InUse            // a catalog row names it
	Held             // a hold names it
	External         // it lies outside the data path, or in another lake inside it
	Young            // it is within the grace period
)

// Candidate is a file that might be deleted.
type Candidate struct {
	Path string
	Size int64
	// Since is when it was queued or, for an orphan, written.
	Since time.Time
}

// Rules say which files the door lets through.
type Rules struct {
	// Cutoff is the latest Since that is past the grace period.
	Cutoff time.Time
	// External lets files outside the data path through too.
	External bool
}

// Door judges files, and deletes those that pass.
type Door struct {
	catalog *catalog.Catalog
	store   *storage.Client
	rules   Rules
	root    string
	names   *names
	nested  map[string]bool // by folder: whether it has a marker of its own
}

// NewDoor reads which files the catalog and the holds name. It changes nothing.
func NewDoor(ctx context.Context, c *catalog.Catalog, store *storage.Client, rules Rules) (*Door, error) {
	root := storage.Canonical(c.Settings.DataPath)
	d := &Door{catalog: c, store: store, rules: rules, root: root, names: newNames(root), nested: map[string]bool{}}
	return d, d.names.refresh(ctx, c)
}

// Entry is the one spelling of a path by which the door compares it.
func (d *Door) Entry(path string) string { return d.names.dirs.entry(path) }

// Inside reports whether an [Door.Entry] lies under the data path.
func (d *Door) Inside(entry string) bool { return entry != d.root && storage.Within(d.root, entry) }

// Saw tells the door of a listed file, and reports whether a catalog row names
// it. From a listing the door learns of other lakes inside the data path, and of missing files.
func (d *Door) Saw(entry string) bool {
	if path.Base(entry) == MarkerName && storage.Parent(entry) != d.root+"/" {
		d.nested[storage.Parent(entry)] = true
	}
	hash := d.names.hash(entry)
	_, named := d.names.rows[hash]
	if named {
		d.names.rows[hash] = false
	}
	return named
}

// Unseen reports whether a catalog row names this file under the data path, and no listing has shown it.
func (d *Door) Unseen(entry string) bool { return d.names.rows[d.names.hash(entry)] }

// AnyUnseen reports whether any file is [Door.Unseen].
func (d *Door) AnyUnseen() bool {
	for _, unseen := range d.names.rows {
		if unseen {
			return true
		}
	}
	return false
}

// Judge goes by the catalog as it was last read.
func (d *Door) Judge(file Candidate) Verdict {
	entry := d.Entry(file.Path)
	switch {
	case d.names.has(d.names.rows, entry):
		return InUse
	case d.names.has(d.names.held, entry):
		return Held
	case file.Since.After(d.rules.Cutoff):
		return Young
	case d.inNestedLake(entry), !d.Inside(entry) && !d.rules.External, path.Base(entry) == MarkerName:
		return External
	}
	return Free
}

func (d *Door) inNestedLake(entry string) bool {
	for dir := storage.Parent(entry); len(d.nested) > 0 && len(dir) > len(d.root); dir = storage.Parent(dir) {
		if d.nested[dir] {
			return true
		}
	}
	return false
}

// Delete checks ownership, judges one batch afresh, and deletes what passes. It
// returns the files that are now gone, and the store's error for each that should be and is not.
func (d *Door) Delete(ctx context.Context, batch []Candidate) (gone []Candidate, failed map[string]error, err error) {
	// Other clients must first see the catalog that has stopped naming the files.
	if err := d.catalog.Sync(ctx); err != nil {
		return nil, nil, err
	}
	owner, err := CheckOwner(ctx, d.catalog, d.store)
	if err != nil {
		return nil, nil, err
	}
	if owner.Refusal != nil {
		return nil, nil, owner.Refusal
	}
	if err := d.names.refresh(ctx, d.catalog); err != nil {
		return nil, nil, err
	}
	var passed []Candidate
	var entries []string
	for _, file := range batch {
		if d.Judge(file) != Free {
			continue
		}
		// On disk, delete the place that was judged. In a bucket, two spellings are two keys.
		entry := file.Path
		if storage.IsLocal(entry) {
			entry = d.Entry(entry)
		}
		passed, entries = append(passed, file), append(entries, entry)
	}
	failed = d.store.Delete(ctx, entries)
	for i, file := range passed {
		if failed[entries[i]] == nil {
			gone = append(gone, file)
		}
	}
	return gone, failed, nil
}

// Discard deletes files that this process has just written and failed to commit.
// Being its own, they need no age or owner. The caller must be sure that no
// commit of them is under way; the catalog is asked all the same.
func Discard(ctx context.Context, c *catalog.Catalog, store *storage.Client, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	var unnamed []string
	err := c.Read(ctx, func(tx *catalog.Tx) (err error) {
		unnamed, err = engine.Column[string](ctx, tx.Conn,
			"SELECT unnest(["+engine.Literals(paths)+"]) EXCEPT SELECT path FROM "+tx.NamedPaths())
		return err
	})
	if err != nil {
		return err
	}
	for _, err := range store.Delete(ctx, unnamed) {
		return err
	}
	return nil
}

// Split separates the files that lie under the data path from the external ones, which the lake only borrows.
func Split(dataPath string, files []catalog.File) (own, external []catalog.File) {
	dirs, root := canonicalizer{}, storage.Canonical(dataPath)
	for _, file := range files {
		if storage.Within(root, dirs.entry(file.Path)) {
			own = append(own, file)
		} else {
			external = append(external, file)
		}
	}
	return own, external
}
