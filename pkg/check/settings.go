package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/state"
	"github.com/lakectl/lakectl/internal/storage"
)

func (c *checker) checkSettings(settings catalog.Settings) {
	if storage.IsRelative(settings.DataPath) {
		c.report(Finding{
			Code: "relative_data_path", Path: settings.DataPath, Problem: "the data path is relative",
			Affects: "each client reads and writes below its own working directory, so the lake's files may be scattered",
			Advice:  "gather the files in one folder, and run `lakectl relocate` with its absolute path",
		})
	}
	for _, option := range settings.Options {
		f := Finding{Severity: Warning}
		if table, exists := c.tables[option.ScopeID]; option.Scope == catalog.TableScope {
			if f.Table = table.String(); !exists || table.End.Valid {
				continue
			}
		}
		switch {
		case option.Scope != catalog.LakeScope && (option.Key == "expire_older_than" || option.Key == "delete_older_than"):
			f.Code, f.Problem = "ignored_retention", fmt.Sprintf("%s is set on a %s, where DuckLake ignores it", option.Key, option.Scope)
			f.Affects, f.Advice = "history is kept by the lake's setting alone", "remove it with `lakectl options unset`, and use tags to keep more"
		case option.Key == "write_deletion_vectors" && option.Value == "true":
			f.Code, f.Problem = "deletion_vectors", "write_deletion_vectors is on"
			f.Affects, f.Advice = "a second DELETE on a file makes earlier snapshots show rows that were already deleted", "run `lakectl options unset write_deletion_vectors`"
		default:
			continue
		}
		c.report(f)
	}
	highest := int64(-1)
	for _, f := range c.stored {
		highest = max(highest, f.ID)
	}
	if highest >= c.latest.NextFileID {
		c.report(Finding{
			Code: "file_id_reused", Problem: fmt.Sprintf("file id %d is in use, but the next to be given out is %d", highest, c.latest.NextFileID),
			Affects: "a later commit fails, or takes over another file's deletes", fix: &fix{nextFileID: highest + 1},
		})
	}
}

func (c *checker) checkTags(ctx context.Context, tx *catalog.Tx) error {
	tags, err := state.Tags(ctx, tx)
	for _, tag := range tags {
		if _, retained := slices.BinarySearch(c.snapshots, tag.Snapshot); !retained && !tag.Lapsed(time.Now()) {
			c.report(Finding{
				Code: "lost_tag", Severity: Warning, Problem: fmt.Sprintf("snapshot %d was expired in spite of its tag %s", tag.Snapshot, tag.Name),
				Affects: "the tag cannot be read or restored to",
				Advice:  "remove the tag, and run `lakectl checkpoint` in place of the extension's own expiry, which does not know of tags",
			})
		}
	}
	return err
}
