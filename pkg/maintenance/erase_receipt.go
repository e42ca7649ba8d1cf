package maintenance

import (
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/erase"
)

// Erasure is the receipt of one. Except in a dry run, it has no value of a row and no literal of the condition.
type Erasure struct {
	DryRun bool `json:"dry_run"`
	// ID, Time and SnapshotID are not known in a dry run. There is no snapshot if the catalog had nothing to lose.
	ID         string     `json:"erasure_id"`
	Author     string     `json:"author"`
	Message    string     `json:"message"`
	Time       *time.Time `json:"time"`
	SnapshotID *int64     `json:"snapshot_id"`
	// Finished is when the last unfinished remain was gone, or nil.
	Finished *time.Time `json:"finished"`
	// Resumed means that an earlier run had erased the rows.
	Resumed bool   `json:"resumed"`
	Lake    string `json:"lake"`
	Table   string `json:"table"`
	// Rows each have had one or more Versions. PresentRows were still in the table.
	Rows        int64 `json:"rows"`
	Versions    int64 `json:"versions"`
	PresentRows int64 `json:"present_rows"`
	// InlinedVersions were in the catalog, and the others in Files.
	InlinedVersions int64        `json:"inlined_versions"`
	Files           []ErasedFile `json:"files"`
	// FilesRead were opened to find the rows.
	FilesRead int64 `json:"files_read"`
	// FilesDeleted include those that the table had let go of earlier.
	FilesDeleted          int64    `json:"files_deleted"`
	ObjectVersionsDeleted int64    `json:"object_versions_deleted"`
	Remains               []Remain `json:"remains"`
	// Notes are for people, and their wording may change.
	Notes []string `json:"notes"`
	// Sample is only in a dry run.
	Sample []ErasedRows `json:"sample,omitempty"`
}

// ErasedFile is a data file that had some of the rows. Names are without their folder, which may show a value.
type ErasedFile struct {
	Name     string `json:"name"`
	Versions int64  `json:"versions"`
	// Replacement has its other rows. It is nil if there were none, and in a dry run.
	Replacement *string `json:"replacement"`
}

// Remain is a place that has, or may have, the values still.
type Remain struct {
	Kind  string `json:"kind"`
	Place string `json:"place"`
	// Unfinished means that it is the lake's own, or a copy that lakectl made. The others are beyond its reach.
	Unfinished bool `json:"unfinished"`
	// Why and Step, which would clean it, are for people.
	Why  string `json:"why"`
	Step string `json:"step"`
}

// ErasedRows are the first versions that a table would lose, as text.
type ErasedRows struct {
	Table string `json:"table"`
	// Columns start with the row's id, and the snapshots that inserted and deleted the version.
	Columns []string    `json:"columns"`
	Rows    [][]*string `json:"rows"`
	// More counts those that are left out.
	More int64 `json:"more"`
}

func (p *erasurePlan) newRecord(f findings) erasureRecord {
	total := f.Totals()
	receipt := Erasure{
		Author: p.options.Author, Message: p.options.Message, Lake: p.session.Catalog.Location.String(), Table: f.Subjects[0].String(),
		Rows: total.Rows, Versions: total.Versions, PresentRows: total.Live, InlinedVersions: total.Versions,
		FilesRead: f.FilesRead, Files: []ErasedFile{}, Remains: []Remain{}, Notes: []string{},
	}
	for _, erasure := range f.changes {
		for _, file := range erasure.Files {
			erased := ErasedFile{Name: p.literals.Mask(path.Base(file.Old.Path)), Versions: int64(len(file.Positions))}
			if file.New != nil {
				erased.Replacement = new(path.Base(file.New.Written.Path))
			}
			receipt.Files = append(receipt.Files, erased)
			receipt.InlinedVersions -= erased.Versions
		}
	}
	for _, s := range f.Subjects[1:] {
		if s.Rows > 0 {
			receipt.note("That includes %s of the former %s, which was dropped in snapshot %d.",
				units.Plural(s.Rows, "row"), s, s.End.V)
		}
	}
	if total.Changed > 0 {
		receipt.note("That includes %s that matched only before it was changed.", units.Plural(total.Changed, "present row"))
	}
	if total.Rows == 0 && len(f.others) > 0 {
		receipt.note("`lakectl erasures` lists the table's %s. Only the same condition finishes one.",
			units.Plural(len(f.others), "earlier erasure"))
	}
	if total.Shared > 0 {
		receipt.note("Other rows share the ids of %s, so only the versions of those that match were erased.",
			units.Plural(total.Shared, "row"))
	}
	record := erasureRecord{Receipt: receipt}
	record.Work = erase.Work{HadRows: total.Rows > 0, Copies: f.copies, Time: time.Now(), Snapshot: catalog.Present}
	record.TableID = f.Subjects[0].ID
	return record
}

// identify says when an erasure is made. Without a snapshot of its own it follows the latest.
func identify(record *erasureRecord, now time.Time, snapshot catalog.Optional, latest int64) {
	record.ID, record.Erased = uuid.NewString()[:8], now
	record.Receipt.ID, record.Receipt.Time = record.ID, &now
	record.Work.Time, record.Work.Snapshot = now, latest
	if snapshot.Valid {
		record.Receipt.SnapshotID, record.Work.Snapshot = &snapshot.V, snapshot.V
	}
}

func (e *Erasure) note(format string, args ...any) {
	e.Notes = append(e.Notes, fmt.Sprintf(format, args...))
}

// setRemains puts the unfinished ones first.
func (e *Erasure) setRemains(lists ...[]erase.Remain) {
	e.Remains = []Remain{}
	for _, unfinished := range []bool{true, false} {
		for _, remain := range slices.Concat(lists...) {
			if remain.Unfinished == unfinished {
				e.Remains = append(e.Remains, Remain(remain))
			}
		}
	}
}
