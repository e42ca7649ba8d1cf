package erase

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

// The kinds of [Remain] that lie outside the lake.
const (
	backupKind        = "backup"
	upgradeBackupKind = "upgrade_backup"
	formerPathKind    = "former_data_path"
	formerCatalogKind = "former_catalog"
	sourceKind        = "source"
	mentionKind       = "mention"
)

const eraseAgain = "run this erasure again"

// copyFinder lists what was made of the lake while it had the rows.
type copyFinder struct {
	Work
	tx       *catalog.Tx
	found    *Found
	literals Literals
	// inserted are the snapshots that inserted a version that has been found.
	inserted []int64
	// first is the earliest snapshot that may have had one, and since is its time, or zero if it has expired.
	first int64
	since time.Time
}

// Copies lists the places outside the lake that have, or may have, the rows.
func (f *Found) Copies(ctx context.Context, changes []catalog.Erasure, literals Literals) ([]Remain, error) {
	inserted, err := f.insertions(ctx)
	if err != nil {
		return nil, err
	}
	return catalog.Get(ctx, f.catalog, func(tx *catalog.Tx) (_ []Remain, err error) {
		c := &copyFinder{tx: tx, found: f, literals: literals, inserted: inserted}
		if err := c.mentions(ctx); err != nil {
			return nil, err
		}
		if mayHaveHad, err := c.findFirst(ctx); err != nil || !mayHaveHad {
			return c.Copies, err
		}
		for _, find := range []func(context.Context) error{c.backups, c.recorded, c.upgradeBackups, c.formerPlaces, c.sources} {
			if err := find(ctx); err != nil {
				return nil, err
			}
		}
		c.borrowedFiles(changes)
		return c.Copies, nil
	})
}

// findFirst reports whether the lake may ever have had a matching row. What lay in history that is gone cannot be told.
func (c *copyFinder) findFirst(ctx context.Context) (bool, error) {
	history, err := c.tx.Snapshots().History(ctx)
	if err != nil {
		return false, err
	}
	horizons, err := c.tx.Snapshots().Horizons(ctx)
	if err != nil {
		return false, err
	}
	for _, table := range c.found.TableIDs() {
		history = history.Without(horizons[table].Gaps)
	}
	if len(history.Gaps) > 0 || len(c.inserted) == 0 {
		return len(history.Gaps) > 0, nil
	}
	c.first = c.inserted[0]
	c.since, err = c.tx.Snapshots().TimeOf(ctx, c.first)
	return true, err
}

func (c *copyFinder) backups(ctx context.Context) error {
	holds, err := state.Holds(ctx, c.tx)
	for _, hold := range holds {
		release := "run `lakectl holds release " + hold.ID + "`"
		switch {
		case hold.Purpose == state.BackupPurpose && !hold.Created.Before(c.since):
			c.addCopy(Remain{backupKind, hold.Target, true, "This backup is from when the lake had, or may have had, the rows.",
				"make a new backup, delete this one, and " + eraseAgain})
		case hold.Purpose == state.SeriesPurpose:
			saved, err := state.Series(hold.ID).Backups(ctx, c.tx)
			if err != nil {
				return err
			}
			if len(saved) > 0 && !saved[len(saved)-1].Time.Before(c.since) {
				c.addCopy(Remain{seriesKind, hold.Target, true, "The backups in this folder from before the erasure may have the rows.",
					"wait until they have been thinned out, or else delete them and " + release + "; then " + eraseAgain})
			}
		}
	}
	return err
}

const seriesKind = "backups"

// recorded finds the published copies and the exports.
func (c *copyFinder) recorded(ctx context.Context) error {
	copies, err := state.Copies(ctx, c.tx)
	for _, made := range copies {
		if made.Snapshot < c.first || made.Table.Valid && !slices.Contains(c.found.TableIDs(), made.Table.V) {
			continue
		}
		if made.Kind == state.PublishedCopy {
			c.addCopy(Remain{made.Kind, made.Place, true, "This copy is from when the lake had, or may have had, the rows.",
				"publish there again, or delete the copy; then " + eraseAgain})
		} else {
			c.addCopy(Remain{made.Kind, made.Place, true, "This export keeps snapshots that have, or may have, the rows.",
				fmt.Sprintf("run %s for the table, delete the folder, and %s; then export anew", remedy.ReleaseExport, eraseAgain)})
		}
	}
	return err
}

func (c *copyFinder) upgradeBackups(ctx context.Context) error {
	location := c.found.catalog.Location
	places, err := c.tx.Lake().UpgradeBackups(ctx)
	if location.Home() != "" && storage.IsLocal(location.Home()) {
		places, err = filepath.Glob(engine.NoGlob(location.UpgradeBackupPrefix()) + "*")
	}
	for _, place := range places {
		made, notOurs := time.Parse("20060102T150405", strings.ToUpper(strings.TrimPrefix(place, location.UpgradeBackupPrefix())))
		if notOurs == nil && !made.Before(c.since.Truncate(time.Second)) {
			c.addCopy(Remain{upgradeBackupKind, place, true, "An upgrade copied the catalog here, with its inlined rows and bounds.",
				"delete the copy, and " + eraseAgain})
		}
	}
	return err
}

func (c *copyFinder) formerPlaces(ctx context.Context) error {
	paths, err := state.FormerDataPaths(ctx, c.tx)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if storage.Canonical(path) != storage.Canonical(c.tx.Settings().DataPath) {
			c.addCopy(Remain{formerPathKind, path, true, "The lake's files were here before they were relocated, and some still are.",
				"delete them, and " + eraseAgain})
		}
	}
	runs, err := state.Runs(ctx, c.tx)
	for _, run := range runs {
		if from, moved := strings.CutPrefix(run.Summary, state.CopiedFrom); moved && !run.Started.Before(c.since) {
			c.addCopy(Remain{formerCatalogKind, from, false, "This catalog was copied from there, with its inlined rows and bounds.",
				"delete the old one, if it still exists"})
		}
	}
	return err
}

// sources finds where the rows came from.
func (c *copyFinder) sources(ctx context.Context) error {
	tables := c.found.TableIDs()
	imports, err := state.Imports(ctx, c.tx)
	if err != nil {
		return err
	}
	for _, entry := range imports {
		if slices.Contains(tables, entry.TableID) && c.first <= entry.Snapshot {
			c.addCopy(Remain{sourceKind, c.literals.Mask(entry.Location), false,
				"The table was imported from there, which lakectl never changes.",
				"delete the source, or erase the rows with its own tools"})
		}
	}
	loaded, err := state.PathsLoadedIn(ctx, c.tx, tables, c.inserted)
	const mostNamed = 20
	for _, path := range loaded[:min(len(loaded), mostNamed)] {
		c.addCopy(Remain{sourceKind, c.literals.Mask(path), false, "A version of the rows may have been loaded from this file.",
			"delete the file, or take the rows out of it"})
	}
	return err
}

// IsOwn reports whether the lake may delete a file that it has let go of. Any other is an imported original.
func IsOwn(dataPath string, file catalog.File) bool {
	return datafile.IsLakeName(file.Path) && storage.Within(storage.Canonical(dataPath), storage.Canonical(file.Path))
}

// borrowedFiles finds the imported originals among the files that had the rows.
func (c *copyFinder) borrowedFiles(changes []catalog.Erasure) {
	for _, erasure := range changes {
		for _, file := range erasure.Files {
			place := c.literals.Mask(file.Old.Path)
			named := func(known Remain) bool { return known.Kind == sourceKind && strings.HasPrefix(place, known.Place) }
			if !IsOwn(c.tx.Settings().DataPath, file.Old.File) && !slices.ContainsFunc(c.Copies, named) {
				c.addCopy(Remain{sourceKind, place, false, "The lake only borrowed this file, and now reads a copy without the rows.",
					"delete the file once nothing else needs it"})
			}
		}
	}
}

// mentions finds the condition's texts in what users have written into the catalog.
func (c *copyFinder) mentions(ctx context.Context) error {
	const mostNamed = 20
	mentions, err := c.tx.Lake().Mentions(ctx, c.literals.Texts)
	for _, m := range mentions[:min(len(mentions), mostNamed)] {
		remain := Remain{Kind: mentionKind, Place: strings.TrimSpace(m.Kind + " " + c.literals.Mask(m.Name))}
		remain.Why = "A text of the condition stands in this " + m.Kind + "."
		remain.Step = "if it tells of the person, change it, and expire the snapshots that have it"
		if m.Kind == "snapshot" {
			remain.Why = "A text of the condition stands in this commit's message, or in the name of a file that it loaded."
			remain.Step = fmt.Sprintf("if it tells of the person, expire it with %s %s", remedy.Snapshots, m.Name)
		}
		c.addCopy(remain)
	}
	return err
}
