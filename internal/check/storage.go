package check

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/repair"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
)

const (
	parallelRequests = 16
	absent           = -1
)

func (c *checker) checkStorage(ctx context.Context) error {
	sizes, hasMarker, err := c.measureFiles(ctx)
	if err != nil {
		return err
	}
	// Without any sign of the lake, it is the path that is wrong, not the files that are lost.
	hasFile := slices.ContainsFunc(sizes, func(size int64) bool { return size != absent })
	c.dataPathFound = !storage.IsRelative(c.session.DataPath()) && (hasMarker || hasFile)
	var missing []*storedFile
	for i, file := range c.stored {
		switch sizes[i] {
		case file.Size:
		case absent:
			missing = append(missing, file)
		default:
			if err := c.reportSize(ctx, file, sizes[i]); err != nil {
				return err
			}
		}
	}
	if err := c.reportMissing(ctx, missing); err != nil {
		return err
	}
	owner, err := ownership.Check(ctx, c.session.Catalog, c.session.Storage)
	if err != nil {
		return err
	}
	if owner.Refusal != nil && c.session.Catalog.Settings.Retired() != catalog.Published {
		c.report(Finding{
			Code:     "not_owner",
			Severity: Warning,
			Problem:  owner.Refusal.Error(),
			Affects:  "the extension's cleanup, run on this catalog, would delete the other's files",
			Advice:   "if no other catalog uses these files any more, run `lakectl cleanup --take-over`",
		})
	}
	return nil
}

// reportMissing is for files of which the store has said that they are not there.
func (c *checker) reportMissing(ctx context.Context, missing []*storedFile) error {
	if len(missing) == 0 {
		return nil
	}
	// Maintenance may have removed files since the catalog was read. Those are no loss.
	named := map[string]bool{}
	var former []string
	err := c.session.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		fresh, err := readFiles(ctx, tx)
		if err != nil {
			return err
		}
		for _, f := range fresh.everyFile() {
			named[f.Path] = true
		}
		former, err = state.FormerDataPaths(ctx, tx)
		return err
	})
	if err != nil {
		return err
	}
	for _, file := range missing {
		file.broken = true
		if !named[file.Path] {
			continue
		}
		elsewhere, err := c.findElsewhere(ctx, file, former)
		switch {
		case err != nil:
			return err
		case elsewhere == "":
			c.reportLost(file, "missing_file", "is missing")
		default:
			c.report(Finding{
				Code:    "misplaced_file",
				Table:   c.name(file.TableID),
				Path:    file.Path,
				Problem: file.kind() + " lies in a former data path, at " + elsewhere,
				Affects: "the table cannot be read " + c.when(file.Span),
				fix:     &fix{copyFrom: elsewhere, copyTo: file.Path},
			})
		}
	}
	return nil
}

// findElsewhere looks for a file where a writer would have put it that had not learnt of a relocation.
func (c *checker) findElsewhere(ctx context.Context, file *storedFile, dataPaths []string) (string, error) {
	below, inside := strings.CutPrefix(file.Path, c.session.DataPath())
	if !inside || !c.dataPathFound {
		return "", nil
	}
	for _, dataPath := range dataPaths {
		object, err := c.session.Storage.Stat(ctx, dataPath+below)
		switch {
		case failure.Of(err) == failure.NotFound:
		case err != nil && c.options.DropLostRows:
			return "", err
		case err == nil && object.Size == file.Size:
			return dataPath + below, nil
		}
	}
	return "", nil
}

// measureFiles returns the size in storage of each stored file. One listing serves most, and the rest are asked for singly.
func (c *checker) measureFiles(ctx context.Context) (sizes []int64, hasMarker bool, err error) {
	sizes = slices.Repeat([]int64{absent}, len(c.stored))
	index := make(map[string]int, len(c.stored))
	for i, file := range c.stored {
		index[file.Path] = i
	}
	dataPath := c.session.DataPath()
	var done int64
	for object, err := range c.session.Storage.List(ctx, dataPath) {
		if err != nil {
			break // Some stores cannot be listed. If this one cannot be read either, the next step says why.
		}
		if i, wanted := index[object.Path]; wanted {
			sizes[i] = object.Size
			done++
			c.options.Progress("Looking for files", done, int64(len(sizes)))
		} else if object.Path == storage.Join(dataPath, ownership.MarkerName) {
			hasMarker = true
		} else if path.Base(object.Path) == ownership.MarkerName {
			c.report(Finding{
				Code:     "nested_lake",
				Severity: Warning,
				Path:     storage.Parent(object.Path),
				Problem:  "another lake keeps its files inside this one's data path",
				Affects:  "to the extension they are orphans of this lake, so lakectl keeps its cleanup suspended",
				Advice:   "move the inner lake with `lakectl relocate --copy`",
			})
		}
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, file := range c.stored {
		if sizes[i] == file.Size {
			continue
		}
		group.Go(func() error {
			object, err := c.session.Storage.Stat(groupCtx, file.Path)
			sizes[i] = object.Size
			if failure.Of(err) == failure.NotFound {
				sizes[i] = absent
				return nil
			}
			return err
		})
	}
	return sizes, hasMarker, group.Wait()
}

// reportSize mends the catalog if the footer shows that the file is whole, and is the one that was registered.
func (c *checker) reportSize(ctx context.Context, file *storedFile, size int64) error {
	what := fmt.Sprintf("has %d bytes, where the catalog says %d", size, file.Size)
	footer, err := c.footerSize(ctx, file, size)
	if err != nil {
		return err
	}
	whole := footer != absent && (!file.FooterSize.Valid || footer == file.FooterSize.V)
	if whole {
		if whole, err = c.holdsItsRows(ctx, file); err != nil {
			return err
		}
	}
	if !whole {
		c.reportLost(file, "wrong_size", what)
		return nil
	}
	file.broken = true
	c.report(Finding{
		Code:    "wrong_size",
		Table:   c.name(file.TableID),
		Path:    file.Path,
		Problem: file.kind() + " " + what + ", but is whole",
		Affects: "reading the table from an object store fails " + c.when(file.Span),
		fix:     inCatalog(repair.CorrectSizes{File: file.File, IsDeleteFile: file.isDelete, Size: catalog.Some(size)}),
	})
	return nil
}

func (f *storedFile) kind() string {
	if f.isDelete {
		return "a delete file"
	}
	return "a data file"
}

func (c *checker) reportLost(file *storedFile, code, what string) {
	file.broken = true
	f := Finding{
		Code:    code,
		Table:   c.name(file.TableID),
		Path:    file.Path,
		Problem: file.kind() + " " + what,
		Affects: fmt.Sprintf("the table cannot be read %s; the file held %s", c.when(file.Span), units.Plural(file.Rows, "row")),
		Advice:  "put the file back from a backup, or give up its rows with `lakectl check --repair --drop-lost-rows`",
	}
	switch {
	case !c.dataPathFound:
		f.Advice = "no file of the lake is at its data path: check that it is mounted, " +
			"or point the lake at its files with `lakectl relocate`"
	case file.isDelete:
		f.Affects = "the table cannot be read " + c.when(file.Span)
		f.Advice = fmt.Sprintf("put the file back from a backup: nothing else says which rows it deleted. "+
			"Or go back with `lakectl restore --to %d --as`", file.Begin-1)
	case c.options.DropLostRows:
		f.Advice = "run `lakectl check --repair --drop-lost-rows`"
		f.fix = inCatalog(repair.ForgetFile{File: *c.dataFile(file.ID)})
	}
	c.report(f)
}
