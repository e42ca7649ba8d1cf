package check

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/repair"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

const adviceAccept = "put the file back from a backup; " +
	"or, if it is right as it is, run `lakectl check --deep --repair --accept-changed-files`"

// readChecksums gives the files the checksums that are recorded of them.
func (c *checker) readChecksums(ctx context.Context, tx *catalog.Tx) error {
	ids := make([]int64, 0, len(c.stored))
	for _, file := range c.stored {
		// A repair may write delete files again, also without a deep check.
		if c.options.Deep || file.isDelete {
			ids = append(ids, file.ID)
		}
	}
	recorded, err := tx.Checksums().Read(ctx, ids)
	for _, file := range c.stored {
		file.Checksum = recorded.Of(file.File)
	}
	c.checksums = recorded
	return err
}

// takeChecksums reads every byte of every file.
func (c *checker) takeChecksums(ctx context.Context) error {
	gone := make([]bool, len(c.stored))
	group, live := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for i, file := range c.stored {
		if file.broken {
			continue
		}
		c.options.Progress("Taking checksums", int64(i), int64(len(c.stored)))
		group.Go(func() (err error) {
			file.found, err = datafile.Checksum(live, c.session.Storage, file.Path)
			if failure.Of(err) == failure.NotFound {
				gone[i] = true
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var missing []*storedFile
	for i, file := range c.stored {
		if gone[i] {
			missing = append(missing, file)
		}
	}
	return c.reportMissing(ctx, missing)
}

// changed reports whether the file's bytes are known to differ from those that were recorded.
func (f *storedFile) changed() bool {
	return f.Checksum != "" && f.found != "" && f.found != f.Checksum
}

// intact reports whether they are known to be the same.
func (f *storedFile) intact() bool { return f.Checksum != "" && f.found == f.Checksum }

// asFound is the file with the checksum that this check took.
func (f *storedFile) asFound() catalog.File {
	file := f.File
	file.Checksum = f.found
	return file
}

// reportChanged comes after the files were read, since one that cannot be read is reported as that.
func (c *checker) reportChanged(context.Context) error {
	for _, file := range c.stored {
		if file.broken || !file.changed() {
			continue
		}
		f := Finding{
			Code:    "changed_file",
			Table:   c.name(file.TableID),
			Path:    file.Path,
			Problem: file.kind() + " has changed since its checksum was recorded",
			Affects: "queries may give wrong values " + c.when(file.Span) + ", and maintenance will not rewrite the file",
			Advice:  adviceAccept,
		}
		if c.options.AcceptChangedFiles {
			f.fix = inCatalog(repair.AcceptChecksum{File: file.asFound()})
		}
		c.report(f)
	}
	return nil
}

// unrecorded returns the files that the check found sound and that have no checksum yet, each with the one that it took.
func (c *checker) unrecorded() []catalog.File {
	doubted := map[string]bool{}
	for _, f := range c.findings {
		doubted[f.Path] = doubted[f.Path] || f.Severity == Error
	}
	var files []catalog.File
	for _, file := range c.stored {
		if file.Checksum == "" && file.found != "" && !file.broken && !doubted[file.Path] {
			files = append(files, file.asFound())
		}
	}
	return files
}

// HasNewChecksums reports whether [Report.RecordChecksums] has anything to record.
func (r *Report) HasNewChecksums() bool { return len(r.checker.unrecorded()) > 0 }

// RecordChecksums stores those that a deep check took of sound files that had none.
// lake is the one that was checked, or the same opened again for writing.
func (r *Report) RecordChecksums(ctx context.Context, lake *ducklake.Lake) error {
	files := r.checker.unrecorded()
	var added int
	err := session.Of(lake).Catalog.WriteLocked(ctx, func(tx *catalog.Tx) error {
		lacking, err := tx.Checksums().Lacking(ctx, slices.Clone(files))
		if err != nil {
			return err
		}
		added = len(lacking)
		return tx.Checksums().Add(ctx, lacking)
	})
	if err != nil {
		return err
	}
	r.ChecksumsRecorded = added
	return nil
}
