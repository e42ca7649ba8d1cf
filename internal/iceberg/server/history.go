package server

import (
	"context"
	"maps"
	"slices"
	"sort"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
)

// history is the snapshots of a table that are shown. Two that are equal show the same rows.
type history struct {
	// points are oldest first, and the last is the current one.
	points []catalog.TablePoint
	tags   map[string]int64
	// schemaVersion is the lake's, which rises with a rename too.
	schemaVersion int64
}

// mainBranch is Iceberg's name for the current snapshot, which no tag can have.
const mainBranch = "main"

var errDropped = problem.New("the table has been dropped").Kind(problem.ErrNotFound)

// readHistory also returns the lake's newest snapshot.
func readHistory(ctx context.Context, tx *catalog.Tx, table int64, most int) (h history, newest int64, _ error) {
	latest, err := tx.Snapshots().Latest(ctx)
	if err != nil {
		return h, 0, err
	}
	life, err := tx.Tables().Lifetime(ctx, table)
	if err != nil {
		return h, 0, err
	}
	if !life.Covers(latest.ID) {
		return h, 0, errDropped
	}
	horizons, err := tx.Snapshots().Horizons(ctx)
	if err != nil {
		return h, 0, err
	}
	h.schemaVersion = latest.SchemaVersion
	if h.points, err = tx.Snapshots().OfTable(ctx, table, life.Begin, horizons[table], most); err != nil {
		return h, 0, err
	}
	if len(h.points) == 0 {
		return h, 0, problem.New("the catalog has no snapshot for the table").Hint("run `lakectl check`")
	}
	tags, err := state.Tags(ctx, tx)
	if err != nil {
		return h, 0, err
	}
	tags = slices.DeleteFunc(tags, func(tag state.Tag) bool {
		return tag.Name == mainBranch || tag.Snapshot < life.Begin || !horizons[table].Keeps(tag.Snapshot)
	})
	return h, latest.ID, h.addTags(ctx, tx, tags)
}

// addTags gives each tag the point that was in force then. A tag that is older than all points gets one of its own.
func (h *history) addTags(ctx context.Context, tx *catalog.Tx, tags []state.Tag) error {
	ids := make([]int64, len(tags))
	for i, tag := range tags {
		ids[i] = tag.Snapshot
	}
	retained, err := tx.Snapshots().WithIDs(ctx, ids)
	if err != nil {
		return err
	}
	var older []catalog.TablePoint
	for _, point := range retained {
		if point.ID < h.points[0].ID {
			older = append(older, catalog.TablePoint{Point: point, AfterGap: true})
		}
	}
	h.points[0].AfterGap = true
	h.points = append(older, h.points...)
	h.tags = map[string]int64{}
	for _, tag := range tags {
		if slices.ContainsFunc(retained, func(p catalog.Point) bool { return p.ID == tag.Snapshot }) {
			after := sort.Search(len(h.points), func(i int) bool { return h.points[i].ID > tag.Snapshot })
			h.tags[tag.Name] = h.points[after-1].ID
		}
	}
	return nil
}

func (h history) equal(other history) bool {
	same := func(a, b catalog.TablePoint) bool {
		return a.ID == b.ID && a.Time.Equal(b.Time) && a.AfterGap == b.AfterGap
	}
	return h.schemaVersion == other.schemaVersion && slices.EqualFunc(h.points, other.points, same) && maps.Equal(h.tags, other.tags)
}
