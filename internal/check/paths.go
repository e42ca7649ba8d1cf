package check

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/repair"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
)

// everyFile has the files of expired snapshots too: their rows still lead a cleanup to the path.
func (s *survey) everyFile() []catalog.File { return catalog.AllFiles(s.data, s.deletes) }

func (c *checker) checkPaths() {
	root := storage.Canonical(c.session.DataPath())
	seen, external := map[string]catalog.File{}, map[int64]int64{}
	for _, file := range c.everyFile() {
		path := c.folders.Canonical(file.Path)
		if other, twice := seen[path]; twice {
			c.reportSharedPath(other, file)
		}
		seen[path] = file
		if !file.End.Valid && !storage.Within(root, path) {
			external[file.TableID]++
		}
	}
	for _, table := range slices.Sorted(maps.Keys(external)) {
		c.report(Finding{
			Code:     "external_files",
			Severity: Warning,
			Table:    c.name(table),
			Problem:  "the table has " + units.Plural(external[table], "file") + " outside the data path",
			Affects:  "the table can be read only for as long as their owner keeps them",
			Advice:   "keep them, or bring them into the lake with `lakectl migrate ... --copy --finish`",
		})
	}
}

func (c *checker) reportSharedPath(first, second catalog.File) {
	const safeCleanup = ", and use only lakectl's cleanup, which spares a file that is still named"
	f := Finding{
		Code:    "shared_path",
		Table:   c.name(second.TableID),
		Path:    second.Path,
		Problem: fmt.Sprintf("the file is registered twice: as file %d of %s, and as file %d", first.ID, c.name(first.TableID), second.ID),
		Affects: "when either expires, the extension's cleanup deletes the file under the other",
		Advice:  "copy the table with CREATE OR REPLACE TABLE ... AS" + safeCleanup,
	}
	if first.TableID == second.TableID && c.together(first.Span, second.Span) {
		f.Affects = "its rows count twice " + c.when(overlap(first.Span, second.Span)) + "; and " + f.Affects
		f.Advice = fmt.Sprintf("undo the second registration with `lakectl revert %d`", second.Begin) + safeCleanup
	}
	c.report(f)
}

func (c *checker) checkQueue(ctx context.Context, tx *catalog.Tx) error {
	queue, err := tx.Queue().List(ctx)
	if err != nil {
		return err
	}
	queued := map[string][]catalog.QueuedFile{}
	for _, entry := range queue {
		path := c.folders.Canonical(entry.Path)
		queued[path] = append(queued[path], entry)
	}
	for _, file := range c.stored {
		if entries := queued[c.folders.Canonical(file.Path)]; entries != nil {
			c.report(Finding{
				Code:    "queued_in_use",
				Table:   c.name(file.TableID),
				Path:    file.Path,
				Problem: "the file is queued for deletion but still in use",
				Affects: "the extension's next cleanup deletes it, and the table then cannot be read " + c.when(file.Span),
				fix:     inCatalog(repair.Dequeue{Entries: entries}),
			})
		}
	}
	return nil
}
