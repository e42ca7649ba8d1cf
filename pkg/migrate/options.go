package migrate

import (
	"cmp"
	"slices"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tablename"
)

// Verification is how far a migration is checked.
type Verification string

// The kinds of verification.
const (
	// VerifyFiles, the default, reads every file that arrives, and checks its values, statistics and number of rows.
	VerifyFiles Verification = "files"
	// VerifyRows also compares the table's contents with what an independent reader finds in the source.
	VerifyRows Verification = "rows"
	// VerifyFooters checks that each file exists and holds the stated number of rows, and believes its footer for the rest.
	VerifyFooters Verification = "footers"
	// VerifyNone trusts each file over what the source states of it.
	VerifyNone Verification = "none"
)

// Options say how to migrate. The zero value brings all history and leaves data files where they are.
type Options struct {
	// As names the one table found, as TABLE or SCHEMA.TABLE with SQL's quoting. From format 1.1 on, SCHEMA may be a path such as a.b.
	As string
	// Schema receives every table, in place of the schemas that the source suggests.
	// From format 1.1 on it is a path with SQL's quoting, whose missing schemas are made. Before, it is one name as it stands.
	Schema string
	// History limits each table to so many of its newest snapshots. Zero means all.
	History int
	// Copy puts the data files under the lake's data path, those of earlier runs too.
	Copy bool
	// Finish is the cut-over: the tables stop following their source, and may be compacted.
	Finish bool
	// Resync accepts a source that was rolled back, and brings the table to its present state.
	// It also checks the files of earlier runs again.
	Resync bool
	// Verify defaults to [VerifyFiles].
	Verify Verification
	// Author is recorded in each new snapshot.
	Author string
	// Progress, if set, hears of each unit of work, possibly from several goroutines. total is 0 when unknown.
	Progress func(label string, done, total int64)
}

func (o *Options) check() error {
	o.Verify = cmp.Or(o.Verify, VerifyFiles)
	switch {
	case !slices.Contains([]Verification{VerifyFiles, VerifyRows, VerifyFooters, VerifyNone}, o.Verify):
		return problem.Usage("there is no verification called %q", o.Verify).Hint("use files, rows, footers or none")
	case o.History < 0:
		return problem.Usage("the history cannot be %d snapshots long", o.History).Hint("give a positive number, or zero for all")
	case o.As != "":
		_, _, err := tablename.Split(o.As)
		return err
	}
	return nil
}

func (o *Options) readsFiles() bool { return o.Verify == VerifyFiles || o.Verify == VerifyRows }
