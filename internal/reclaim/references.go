package reclaim

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/storage"
)

// references is every file that a catalog row or a hold has named since it was first
// read. It keeps hashes, so that a million files take little memory; a collision only spares a file.
type references struct {
	root       string
	seed       maphash.Seed
	dirs       canonicalizer
	rows, held map[uint64]bool // true until a file under root has been listed
	// holds has the end of each hold that has been read. One that gains files gets a new end.
	holds map[string]time.Time
	// Rows added later have ids from nextFileID on.
	snapshot, nextFileID int64
}

func newReferences(root string) *references {
	return &references{
		root: root, seed: maphash.MakeSeed(), dirs: canonicalizer{}, snapshot: -1,
		rows: map[uint64]bool{}, held: map[uint64]bool{}, holds: map[string]time.Time{},
	}
}

func (r *references) hash(entry string) uint64 { return maphash.String(r.seed, entry) }

func (r *references) has(set map[uint64]bool, entry string) bool {
	_, ok := set[r.hash(entry)]
	return ok
}

func (r *references) add(set map[uint64]bool, path string) {
	entry := r.dirs.entry(path)
	set[r.hash(entry)] = storage.Within(r.root, entry)
	for _, link := range r.dirs.linkChain(entry) {
		set[r.hash(link)] = storage.Within(r.root, link)
	}
}

// refresh takes in what has been committed since the last call.
func (r *references) refresh(ctx context.Context, c *catalog.Catalog) error {
	var fresh struct {
		latest catalog.Snapshot
		holds  map[string]time.Time
		held   []string
		paths  catalog.PathList
	}
	err := c.Read(ctx, func(tx *catalog.Tx) (err error) {
		// A newer format, newer state or another data path may name files where this lakectl does not look.
		if err := tx.Lake().CheckUnchanged(ctx); err != nil {
			return err
		}
		if err := tx.State().CheckVersion(ctx); err != nil {
			return err
		}
		if fresh.holds, err = r.newHolds(ctx, tx); err != nil {
			return err
		}
		if fresh.held, err = state.HeldPaths(ctx, tx, slices.Collect(maps.Keys(fresh.holds))...); err != nil {
			return err
		}
		if fresh.latest, err = tx.Snapshots().Latest(ctx); err != nil || fresh.latest.ID == r.snapshot {
			return err
		}
		fresh.paths, err = tx.Files().PathsFrom(ctx, r.nextFileID)
		return err
	})
	if err != nil {
		return err
	}
	if fresh.latest.ID != r.snapshot {
		// Outside the transaction, since it looks at each file.
		if err := fresh.paths.Each(ctx, func(path string) { r.add(r.rows, path) }); err != nil {
			return err
		}
	}
	for _, path := range fresh.held {
		r.add(r.held, path)
	}
	maps.Copy(r.holds, fresh.holds)
	r.snapshot, r.nextFileID = fresh.latest.ID, fresh.latest.NextFileID
	return nil
}

func (r *references) newHolds(ctx context.Context, tx *catalog.Tx) (map[string]time.Time, error) {
	holds, err := state.Holds(ctx, tx)
	if err != nil || len(holds) == 0 {
		return nil, err
	}
	now, err := tx.Now(ctx)
	fresh := map[string]time.Time{}
	for _, hold := range holds {
		until, read := r.holds[hold.ID]
		unchanged := read && until.Equal(hold.Until)
		if !unchanged && !hold.Lapsed(now) {
			fresh[hold.ID] = hold.Until
		}
	}
	return fresh, err
}
