package migrate

import (
	"errors"

	"github.com/lakectl/lakectl/internal/problem"
)

// Report says what an import would do, or has done.
type Report struct {
	Tables []Table `json:"tables"`
	// Notes concern the import as a whole.
	Notes []string `json:"notes"`
}

// Status is what happens to a table.
type Status string

// The statuses. In a plan they say what would happen.
const (
	Imported Status = "imported"
	CaughtUp Status = "caught_up"
	UpToDate Status = "up_to_date"
	Failed   Status = "failed"
)

// The values of [Table.Verified] beside those of [Verification].
const (
	NotVerified Verification = "not_verified"
	Mismatch    Verification = "mismatch"
)

// Table is one table's part in a migration. Its figures count only what this run brings.
type Table struct {
	Name string `json:"table"` // in the lake
	// Kind is "table", or from a DuckDB database also "schema", "view" or "macro".
	Kind   string `json:"kind"`
	Source string `json:"source"`
	Status Status `json:"status"`

	// Snapshots are the source's commits that become lake snapshots. Skipped ones cannot, and Notes say why.
	Snapshots        int `json:"snapshots"`
	SkippedSnapshots int `json:"skipped_snapshots"`
	// LastSnapshot is the lake snapshot that holds the source's present state, once there is one.
	LastSnapshot int64 `json:"last_snapshot_id,omitempty"`
	// Files and Bytes are the data files registered, CopiedFiles and CopiedBytes those of them that the lake gets its own copy of.
	Files       int   `json:"files"`
	Bytes       int64 `json:"bytes"`
	CopiedFiles int   `json:"copied_files"`
	CopiedBytes int64 `json:"copied_bytes"`
	DeleteFiles int   `json:"delete_files"`
	// Rows is the table's size afterwards.
	Rows int64    `json:"rows"`
	Tags []string `json:"tags"`

	// Following says that a later run can catch up, and that compaction leaves the table alone until then.
	Following bool `json:"following"`
	// Verified is the check that passed, or [NotVerified] or [Mismatch].
	Verified Verification `json:"verified"`
	// Notes tell what is lost, skipped or copied, and why.
	Notes []string `json:"notes"`
	Error string   `json:"error,omitempty"`
	Hint  string   `json:"hint,omitempty"`
}

// outcome is a table's part of the report while it is being made, with the error behind its text.
type outcome struct {
	Table
	err error
}

func (o *outcome) fail(err error) {
	o.Table = Table{Name: o.Name, Kind: o.Kind, Source: o.Source, Status: Failed, Verified: NotVerified}
	o.setError(err)
}

func (o *outcome) setError(err error) {
	o.err = err
	o.Error, o.Hint = err.Error(), problem.HintOf(err)
	if errors.Is(err, errRowsDiffer) {
		o.Verified = Mismatch
	}
}

// result returns a report that later work leaves alone, and an error that names the tables which have failed.
func (m *migration) result() (*Report, error) {
	report := &Report{Tables: []Table{}, Notes: append([]string{}, m.notes...)}
	var failures problem.Failures
	for _, o := range m.outcomes {
		table := o.Table
		table.Tags = append([]string{}, o.Tags...)
		table.Notes = append([]string{}, o.Notes...)
		report.Tables = append(report.Tables, table)
		failures.Add(o.Name, o.err)
	}
	return report, failures.Err()
}
