package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/audit"
	"github.com/lakectl/lakectl/internal/catalog/repair"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/storage"
)

func (c *checker) checkSettings(settings catalog.Settings) {
	if storage.IsRelative(settings.DataPath) {
		c.report(Finding{
			Code:    "relative_data_path",
			Path:    settings.DataPath,
			Problem: "the data path is relative",
			Affects: "each client reads and writes below its own working directory, so the lake's files may be scattered",
			Advice:  "gather the files in one folder, and run `lakectl relocate` with its absolute path",
		})
	}
	for _, option := range settings.Options {
		f := Finding{Severity: Warning}
		if option.Scope == catalog.TableScope {
			table, exists := c.tables[option.ScopeID]
			if !exists || table.End.Valid {
				continue
			}
			f.Table = table.String()
		}
		switch {
		case audit.IsIgnoredRetention(option):
			f.Code = "ignored_retention"
			f.Problem = fmt.Sprintf("%s is set on a %s, where DuckLake ignores it", option.Key, option.Scope)
			f.Affects = "history is kept by the lake's setting alone"
			f.Advice = "remove it with `lakectl options unset`, and use tags to keep more"
		case audit.EnablesDeletionVectors(option) && !settings.Format().DatesDeletionVectors():
			f.Code = "deletion_vectors"
			f.Problem = option.Key + " is on"
			f.Affects = "a second DELETE on a file makes earlier snapshots show rows that were already deleted"
			f.Advice = "run `lakectl options unset " + option.Key + "`"
		default:
			continue
		}
		c.report(f)
	}
}

func (c *checker) checkLaterRows() {
	for _, f := range c.stored {
		if f.PartialMax.V > c.latest.ID {
			c.report(Finding{
				Code:    "later_rows",
				Table:   c.name(f.TableID),
				Path:    f.Path,
				Problem: fmt.Sprintf("the file holds changes of snapshot %d, which this catalog does not have", f.PartialMax.V),
				Affects: "whoever can read the file sees them, and they appear in the table once that many commits have been made",
				Advice: "if this is a published copy, publish it again; " +
					"otherwise restore the table to a new name, with `lakectl restore --as`",
			})
		}
	}
}

func (c *checker) checkFileIDs() {
	if len(c.stored) == 0 {
		return
	}
	highest := slices.MaxFunc(c.stored, func(a, b *storedFile) int { return cmp.Compare(a.ID, b.ID) })
	if highest.ID >= c.latest.NextFileID {
		c.report(Finding{
			Code:    "file_id_reused",
			Problem: fmt.Sprintf("file id %d is in use, but the next to be given out is %d", highest.ID, c.latest.NextFileID),
			Affects: "a later commit fails, or takes over another file's deletes",
			fix:     inCatalog(repair.AdvanceFileID{Past: highest.File}),
		})
	}
}

func (c *checker) checkTags(ctx context.Context, tx *catalog.Tx) error {
	tags, err := state.Tags(ctx, tx)
	for _, tag := range tags {
		_, retained := slices.BinarySearch(c.snapshots, tag.Snapshot)
		if !retained && !tag.Lapsed(time.Now()) {
			c.report(Finding{
				Code:     "lost_tag",
				Severity: Warning,
				Problem:  fmt.Sprintf("snapshot %d was expired in spite of its tag %s", tag.Snapshot, tag.Name),
				Affects:  "the tag cannot be read or restored to",
				Advice: "remove the tag, and call none of the extension's functions with an age or a version of its own: " +
					"they do not know of tags",
			})
		}
	}
	return err
}

// checkProtection finds a lake on which the extension's own CHECKPOINT would take what lakectl must keep.
func (c *checker) checkProtection(ctx context.Context, tx *catalog.Tx) error {
	if settings := tx.Settings(); settings.Suspended || settings.Retired() != "" {
		return nil
	}
	needed, err := state.NeedsProtection(ctx, tx)
	if err != nil {
		return err
	}
	if needed {
		c.report(Finding{
			Code:     "unprotected",
			Severity: Warning,
			Problem:  "the lake has tags, holds or files of others, and the extension's own expiry and cleanup are not suspended",
			Affects:  "a plain DuckDB's CHECKPOINT may expire or delete them",
			fix:      inCatalog(repair.Protect{}),
		})
	}
	return nil
}
