package migrate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/units"
)

func (j *tableJob) summarise() {
	r := j.report
	r.Status, r.Verified = Imported, j.options.Verify
	if r.Verified == VerifyRows {
		r.Verified = VerifyFiles // until there are rows to compare
	}
	r.Following = !j.options.Finish && (j.existing == nil || j.existing.Following)
	if j.existing != nil {
		r.Status = CaughtUp
	}
	if j.existing != nil && len(j.steps) == 0 {
		r.Status = UpToDate
		r.Rows, r.LastSnapshot = j.existing.rows, j.existing.Snapshot
	}
	for _, s := range j.steps {
		if s.ID != "" {
			r.Snapshots++
		}
	}
	for _, e := range j.entries {
		if e.End == foreign.Forever && len(j.steps) > 0 {
			r.Rows += e.data.Rows - e.deleteCount()
		}
		if e.hasNewDeletes() {
			r.DeleteFiles++
		}
		if !e.registered {
			r.Files++
			r.Bytes += e.data.Size
		}
		if e.transfer != inPlace {
			r.CopiedFiles++
			r.CopiedBytes += e.data.Size
		}
	}
	for _, a := range j.adopted {
		r.CopiedFiles++
		r.CopiedBytes += a.file.Size
	}
	for _, t := range j.tags {
		r.Tags = append(r.Tags, t.Name)
	}
	r.Notes = append([]string{}, j.source.Notes...)
}

// noteDependence says that shared files can vanish.
func (m *migration) noteDependence() {
	for _, j := range m.jobs {
		if slices.ContainsFunc(j.entries, (*fileEntry).arrivesInPlace) {
			other := strings.ToUpper(j.origin.Format[:1]) + j.origin.Format[1:] + "'s own expiry or cleanup"
			if j.origin.Unmanaged {
				other = "whatever writes to the folder"
			}
			const note = "An import without %[1]s shares data files with the source. " +
				"lakectl's maintenance deletes them only under %[2]s, but %[3]s could delete files that the lake uses. " +
				"With %[1]s, now or in a later run, the lake gets its own."
			m.notes = append(m.notes, fmt.Sprintf(note, remedy.Copy, remedy.DeleteExternal, other))
			return
		}
	}
}

// reportCommit adds what only staging and committing could tell.
func (j *tableJob) reportCommit() {
	r := j.report
	if len(j.steps) > 0 {
		r.LastSnapshot = j.steps[len(j.steps)-1].snapshot
	}
	for _, e := range j.entries {
		if e.transfer == rewritten { // only now is its size known
			r.Bytes += e.data.Size - e.file.size
			r.CopiedBytes += e.data.Size - e.file.size
		}
	}
	gone := 0
	for _, a := range j.adopted {
		if a.gone {
			gone++
			r.CopiedFiles--
			r.CopiedBytes -= a.file.Size
		}
	}
	if gone > 0 {
		r.Notes = append(r.Notes, "the source has deleted "+units.Plural(gone, "file")+" of old snapshots, which can no longer be read")
	}
}
