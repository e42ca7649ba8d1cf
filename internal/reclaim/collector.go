package reclaim

import (
	"context"
	"path"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/storage"
)

// Status is what the collector says of a file.
type Status int

// The statuses. Only a file with the first is deleted.
const (
	Free     Status = iota
	InUse           // a catalog row names it
	Held            // a hold names it
	External        // it lies outside the data path, or in another lake inside it
	Young           // it is within the grace period
)

// Candidate is a file that might be deleted.
type Candidate struct {
	Path string
	Size int64
	// Since is when it was queued or, for an orphan, written.
	Since time.Time
}

// Rules say which files may be deleted.
type Rules struct {
	// Cutoff is the latest Since that is past the grace period.
	Cutoff time.Time
	// External takes in files outside the data path too.
	External bool
}

// Collector is the garbage collector. It classifies files, and deletes those that are [Free].
type Collector struct {
	catalog    *catalog.Catalog
	store      *storage.Client
	rules      Rules
	root       string
	references *references
	nested     map[string]bool // by folder: whether it has a marker of its own
}

// NewCollector reads which files the catalog and the holds name. It changes nothing.
func NewCollector(ctx context.Context, lake *catalog.Catalog, store *storage.Client, rules Rules) (*Collector, error) {
	root := storage.Canonical(lake.Settings.DataPath)
	c := &Collector{catalog: lake, store: store, rules: rules, root: root, references: newReferences(root), nested: map[string]bool{}}
	return c, c.references.refresh(ctx, lake)
}

// Entry is the one spelling of a path by which the collector compares it.
func (c *Collector) Entry(path string) string { return c.references.dirs.entry(path) }

// Inside reports whether an [Collector.Entry] lies under the data path.
func (c *Collector) Inside(entry string) bool {
	return entry != c.root && storage.Within(c.root, entry)
}

// NoteListed tells the collector of a listed file, and reports whether a catalog row names
// it. From a listing the collector learns of other lakes inside the data path, and of missing files.
func (c *Collector) NoteListed(entry string) bool {
	if path.Base(entry) == ownership.MarkerName && storage.Parent(entry) != c.root+"/" {
		c.nested[storage.Parent(entry)] = true
	}
	hash := c.references.hash(entry)
	_, named := c.references.rows[hash]
	if named {
		c.references.rows[hash] = false
	}
	return named
}

// Unlisted reports whether a catalog row names this file under the data path, and no listing has shown it.
func (c *Collector) Unlisted(entry string) bool { return c.references.rows[c.references.hash(entry)] }

// AnyUnlisted reports whether any file is [Collector.Unlisted].
func (c *Collector) AnyUnlisted() bool {
	for _, unlisted := range c.references.rows {
		if unlisted {
			return true
		}
	}
	return false
}

// Classify goes by the catalog as it was last read.
func (c *Collector) Classify(file Candidate) Status {
	entry := c.Entry(file.Path)
	switch {
	case c.references.has(c.references.rows, entry):
		return InUse
	case c.references.has(c.references.held, entry):
		return Held
	case file.Since.After(c.rules.Cutoff):
		return Young
	case c.inNestedLake(entry), !c.Inside(entry) && !c.rules.External, path.Base(entry) == ownership.MarkerName:
		return External
	}
	return Free
}

func (c *Collector) inNestedLake(entry string) bool {
	for dir := storage.Parent(entry); len(c.nested) > 0 && len(dir) > len(c.root); dir = storage.Parent(dir) {
		if c.nested[dir] {
			return true
		}
	}
	return false
}

// Delete checks ownership, classifies one batch afresh, and deletes what is free. It
// returns the files that are now gone, and the store's error for each that should be and is not.
func (c *Collector) Delete(ctx context.Context, batch []Candidate) (gone []Candidate, failed map[string]error, err error) {
	if err := c.prepareToDelete(ctx); err != nil {
		return nil, nil, err
	}
	var passed []Candidate
	var entries []string
	for _, file := range batch {
		if c.Classify(file) != Free {
			continue
		}
		// On disk, delete the place that was classified. In a bucket, two spellings are two keys.
		entry := file.Path
		if storage.IsLocal(entry) {
			entry = c.Entry(entry)
		}
		passed = append(passed, file)
		entries = append(entries, entry)
	}
	failed = c.store.Delete(ctx, entries)
	for i, file := range passed {
		if failed[entries[i]] == nil {
			gone = append(gone, file)
		}
	}
	return gone, failed, nil
}

// RemoveEmptyFolders goes up from a deleted file as far as they are partitions' folders, whose names show a value.
func (c *Collector) RemoveEmptyFolders(file string) {
	root := storage.Parent(file)
	for strings.Contains(path.Base(root), "=") && c.Inside(c.Entry(file)) {
		root = storage.Parent(root)
	}
	removeEmptyFolders(root, file)
}

// prepareToDelete checks ownership, and reads what the catalog names now.
func (c *Collector) prepareToDelete(ctx context.Context) error {
	// Other clients must first see the catalog that has stopped naming the files.
	if err := c.catalog.Sync(ctx); err != nil {
		return err
	}
	owner, err := ownership.Check(ctx, c.catalog, c.store)
	if err != nil {
		return err
	}
	if owner.Refusal != nil {
		return owner.Refusal
	}
	return c.references.refresh(ctx, c.catalog)
}

// Discard deletes files that this process has just written and failed to commit.
// Being its own, they need no age or owner. The caller must be sure that no
// commit of them is under way; the catalog is asked all the same.
func Discard(ctx context.Context, c *catalog.Catalog, store *storage.Client, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	unnamed, err := catalog.Get(ctx, c, func(tx *catalog.Tx) ([]string, error) { return tx.Files().Unnamed(ctx, paths) })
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
