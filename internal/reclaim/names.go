package reclaim

import (
	"context"
	"fmt"
	"hash/maphash"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/storage"
)

// names is every file that a catalog row or a hold has named since it was first
// read. It keeps hashes, so that a million files take little memory; a collision only spares a file.
type names struct {
	root       string
	seed       maphash.Seed
	dirs       canonicalizer
	rows, held map[uint64]bool // true until a file under root has been listed
	holds      map[string]bool
	// Rows added later have ids from nextFileID on.
	snapshot, nextFileID int64
}

func newNames(root string) *names {
	return &names{
		root: root, seed: maphash.MakeSeed(), dirs: canonicalizer{}, snapshot: -1,
		rows: map[uint64]bool{}, held: map[uint64]bool{}, holds: map[string]bool{},
	}
}

func (n *names) hash(entry string) uint64 { return maphash.String(n.seed, entry) }

func (n *names) has(set map[uint64]bool, entry string) bool {
	_, ok := set[n.hash(entry)]
	return ok
}

func (n *names) add(set map[uint64]bool, path string) {
	entry := n.dirs.entry(path)
	set[n.hash(entry)] = storage.Within(n.root, entry)
	for _, link := range n.dirs.linkChain(entry) {
		set[n.hash(link)] = storage.Within(n.root, link)
	}
}

// refresh takes in what has been committed since the last call.
func (n *names) refresh(ctx context.Context, c *catalog.Catalog) error {
	var fresh struct {
		latest catalog.Snapshot
		holds  []string
		held   []string
	}
	err := c.Read(ctx, func(tx *catalog.Tx) (err error) {
		// A newer format, newer state or another data path may name files where this lakectl does not look.
		if err := tx.Lake().CheckUnchanged(ctx); err != nil {
			return err
		}
		if err := tx.State().CheckVersion(ctx); err != nil {
			return err
		}
		if fresh.holds, err = n.newHolds(ctx, tx); err != nil {
			return err
		}
		if fresh.held, err = state.HeldPaths(ctx, tx, fresh.holds...); err != nil {
			return err
		}
		if fresh.latest, err = tx.Snapshots().Latest(ctx); err != nil || fresh.latest.ID == n.snapshot {
			return err
		}
		return tx.Exec(ctx, fmt.Sprintf("CREATE OR REPLACE TEMP TABLE lakectl_named AS SELECT path FROM %s WHERE id >= %d",
			tx.NamedPaths(), n.nextFileID))
	})
	if err != nil {
		return err
	}
	if fresh.latest.ID != n.snapshot {
		// Outside the transaction, since it looks at each file.
		if err := c.Conn().Select(ctx, "FROM lakectl_named", func(row engine.Row) error {
			var path string
			err := row.Scan(&path)
			n.add(n.rows, path)
			return err
		}); err != nil {
			return err
		}
	}
	for _, path := range fresh.held {
		n.add(n.held, path)
	}
	for _, id := range fresh.holds {
		n.holds[id] = true
	}
	n.snapshot, n.nextFileID = fresh.latest.ID, fresh.latest.NextFileID
	return nil
}

func (n *names) newHolds(ctx context.Context, tx *catalog.Tx) ([]string, error) {
	holds, err := state.Holds(ctx, tx)
	if err != nil || len(holds) == 0 {
		return nil, err
	}
	now, err := tx.Now(ctx)
	var ids []string
	for _, hold := range holds {
		if !n.holds[hold.ID] && !hold.Lapsed(now) {
			ids = append(ids, hold.ID)
		}
	}
	return ids, err
}
