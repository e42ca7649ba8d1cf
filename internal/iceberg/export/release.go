package export

import (
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/tablename"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Release says which exports give up their hold on the lake's files.
type Release struct {
	// Locations are the exported tables that may stop being readable.
	Locations []string `json:"released"`
}

type releasePlan struct {
	session *session.Session
	holds   []state.Hold
}

// PlanRelease plans to let cleanup have the files that exports hold. It finds the exports
// of the tables, or of all if none is named, below a folder, or anywhere if that is empty.
func PlanRelease(ctx context.Context, lake *ducklake.Lake, tables []string, to string) (ducklake.Plan[Release], error) {
	var endings []string
	for _, table := range tables {
		schema, name, err := tablename.Split(table)
		if err != nil {
			return nil, err
		}
		endings = append(endings, engine.FoldName(locationOf("/", schema, name)))
	}
	wanted := func(location string) bool {
		inFolder := to == "" || storage.Within(storage.Canonical(to), storage.Canonical(location))
		named := slices.ContainsFunc(endings, func(end string) bool { return strings.HasSuffix(engine.FoldName(location), end) })
		return inFolder && (named || len(tables) == 0)
	}
	p := &releasePlan{session: session.Of(lake)}
	err := p.session.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		p.holds, err = holdsOn(ctx, tx, wanted)
		return err
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (p *releasePlan) Preview(context.Context) (*Release, error) {
	release := &Release{Locations: []string{}}
	for _, h := range p.holds {
		if !slices.Contains(release.Locations, h.Target) {
			release.Locations = append(release.Locations, h.Target)
		}
	}
	return release, nil
}

// Apply releases the holds. It deletes nothing itself.
func (p *releasePlan) Apply(ctx context.Context) (*Release, error) {
	if len(p.holds) == 0 {
		return p.Preview(ctx)
	}
	err := p.session.Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error {
		for _, h := range p.holds {
			if _, err := state.ReleaseHold(ctx, tx, h.ID); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return &Release{Locations: []string{}}, err
	}
	return p.Preview(ctx)
}
