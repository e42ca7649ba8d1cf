package erase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/reclaim"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/cleanup"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/run"
)

// The kinds of [Remain] that a store or a database keeps.
const (
	undeletedKind = "undeleted_files"
	versionsKind  = "object_versions"
	catalogKind   = "catalog_storage"
	logKind       = "database_log"
	cacheKind     = "cached_catalogs"
)

// Purge takes the values of erased rows out of storage. What fails does not stop the rest, and becomes a [Remain].
type Purge struct {
	Run      *run.Run
	Found    *Found
	Work     *Work
	Literals Literals
	// InUseFor is how long a file stays after its last use.
	InUseFor time.Duration

	FilesDeleted, VersionsDeleted int64
	Remains                       []Remain
}

// fail reports whether a step has failed.
func (p *Purge) fail(kind, place string, err error) bool {
	if err != nil {
		step := cmp.Or(problem.HintOf(err), "mend that, and "+eraseAgain)
		p.Remains = append(p.Remains, Remain{kind, place, true, p.Literals.Mask(fmt.Sprintf("It could not be cleaned: %v.", err)), step})
	}
	return err != nil
}

// Files deletes those that may have the rows, and their versions.
func (p *Purge) Files(ctx context.Context) {
	r, dataPath := p.Run, p.Run.DataPath()
	served, err := reclaim.RemoveServed(ctx, r.Catalog, r.Storage, p.Found.TableIDs())
	if !p.fail(undeletedKind, dataPath, err) {
		p.FilesDeleted += int64(served)
	}
	plan, err := cleanup.NewPlan(ctx, r.Session, cleanup.Rules{Orphans: true, ForErasure: true})
	if p.fail(undeletedKind, dataPath, err) {
		return
	}
	p.fail(undeletedKind, dataPath, p.deleteLoose(ctx, plan))
	switch {
	case storage.HasVersions(dataPath):
		p.purgeVersions(ctx, plan)
	case !storage.IsLocal(dataPath):
		p.Remains = append(p.Remains, unknownVersions(dataPath))
	}
}

func unknownVersions(place string) Remain {
	return Remain{versionsKind, place, false, "This store may keep what is deleted, and lakectl cannot look.",
		"if versioning or soft delete is on, remove the old versions with the store's own tools"}
}

func (p *Purge) deleteLoose(ctx context.Context, plan *cleanup.Plan) error {
	r := p.Run
	now, err := catalog.Get(ctx, r.Catalog, func(tx *catalog.Tx) (time.Time, error) { return tx.Now(ctx) })
	if err != nil {
		return err
	}
	sorted, err := p.Work.Sort(ctx, p.Found, plan.Loose(), now.Add(-p.InUseFor), p.Literals)
	if err != nil {
		return err
	}
	p.Remains = append(p.Remains, sorted.Remains...)
	if err := plan.Narrow(sorted.Deletable); err != nil {
		return err
	}
	var result cleanup.Result
	err = whileBusy(ctx, func() (err error) {
		r.Blocker = nil
		result, err = plan.Apply(ctx, r, func(int64, int64) {})
		if err == nil && result.FilesDeleted == 0 && r.Blocker != nil {
			return errBusy(*r.Blocker)
		}
		return err
	})
	p.FilesDeleted += result.FilesDeleted
	for file := range sorted.Deletable {
		plan.Collector().RemoveEmptyFolders(file)
	}
	if left := int64(len(sorted.Deletable)) - result.FilesDeleted; left > 0 {
		return cmp.Or(err, result.Err(), error(problem.New("%s came to be needed meanwhile", units.Plural(left, "file"))))
	}
	return err
}

func (p *Purge) purgeVersions(ctx context.Context, plan *cleanup.Plan) {
	var folders []string
	for _, s := range p.Found.Subjects {
		folders = append(folders, s.Dir, reclaim.TableServedDir(p.Run.DataPath(), s.ID))
	}
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(folders))) {
		deleted, err := plan.Collector().PurgeVersions(ctx, folder, func(file string) bool {
			return p.Found.HasFolder(plan.FolderOf(file)) || reclaim.IsServed(p.Run.DataPath(), file)
		})
		p.VersionsDeleted += int64(deleted)
		p.fail(versionsKind, folder, err)
	}
}

// Catalog has the database forget what was deleted from it. The run can write no file afterwards.
func (p *Purge) Catalog(ctx context.Context) {
	r := p.Run
	location := r.Catalog.Location
	r.Pause()
	if p.fail(catalogKind, location.String(), r.Catalog.Scrub(ctx, p.Found.TableIDs())) {
		return
	}
	if location.URL != "" {
		p.purgeCatalogObject(ctx, location.URL)
	}
	if location.IsServed() {
		p.Remains = append(p.Remains, Remain{logKind, location.String(), false,
			"The server's write-ahead log, its replicas and its own backups may have inlined rows and bounds.",
			"let the log be recycled, and let its archives and the database's backups run out"})
	}
}

func (p *Purge) purgeCatalogObject(ctx context.Context, url string) {
	r := p.Run
	if p.fail(catalogKind, url, errors.Join(r.Catalog.Sync(ctx), r.ForgetCached())) {
		return
	}
	p.Remains = append(p.Remains, Remain{cacheKind, url, false, "Other users and machines may have this catalog in their cache.",
		"remove lakectl/catalogs from their cache folders"})
	if !storage.HasVersions(url) {
		p.Remains = append(p.Remains, unknownVersions(url))
		return
	}
	deleted, err := reclaim.PurgeCatalogVersions(ctx, r.Storage, url)
	p.VersionsDeleted += int64(deleted)
	p.fail(versionsKind, url, err)
}

// Lease takes those of the subjects. Maintenance that has one is mostly soon done, so it waits for a while.
func Lease(ctx context.Context, r *run.Run, tables []int64) error {
	return whileBusy(ctx, func() error {
		taken, err := r.Lease(ctx, Resources(tables)...)
		r.Blocker = nil
		for _, lease := range taken {
			return errBusy(lease)
		}
		return err
	})
}

// Resources are the leases on some tables.
func Resources(tables []int64) (resources []string) {
	for _, table := range tables {
		resources = append(resources, state.TableResource(table))
	}
	return resources
}

func errBusy(lease state.Lease) error {
	return problem.New("another run, %s, is working on the table", lease.Holder()).
		Hint("let it finish, and run the command again").Kind(problem.ErrBusy)
}

// whileBusy outlasts the lease of a run that was killed on another machine.
func whileBusy(ctx context.Context, attempt func() error) error {
	const pause = 250 * time.Millisecond
	for deadline := time.Now().Add(state.LeaseTerm + state.LeaseRenewal); ; time.Sleep(pause) {
		if err := attempt(); !errors.Is(err, problem.ErrBusy) || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}
