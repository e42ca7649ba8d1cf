// Package check holds a lake's catalog against itself and against storage, mends
// what has one right answer, and sums up a lake's state. It reads the plain
// catalog tables, so it works on a lake that the extension cannot open.
package check

import (
	"cmp"
	"context"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Options say how far a check goes.
type Options struct {
	// Deep also reads every file, and holds it against its checksum and against all that the catalog says of it.
	Deep bool
	// DropLostRows lets a repair forget data files that are missing or unreadable, and so give up their rows.
	DropLostRows bool
	// AcceptChangedFiles lets a repair take files as they are, though they differ from their checksums or statistics.
	AcceptChangedFiles bool
	// Progress, if set, is told what is being checked. Total is 0 when it is not known.
	Progress func(what string, done, total int64)
}

// The severities of a finding.
const (
	// Error means that queries fail or give wrong answers, or that data is about to be lost.
	Error = "error"
	// Warning means that the lake is sound, but some use of it would go wrong.
	Warning = "warning"
)

// Finding is one thing that is wrong.
type Finding struct {
	// Code names the kind of finding, for scripts.
	Code     string `json:"code"`
	Severity string `json:"severity"`
	Table    string `json:"table,omitempty"`
	Path     string `json:"path,omitempty"`
	Problem  string `json:"problem"`
	Affects  string `json:"affects"`
	Advice   string `json:"advice"`
	// Repairable means that [Report.Repair] mends it, and Repaired that it has.
	Repairable bool `json:"repairable"`
	Repaired   bool `json:"repaired"`

	fix *fix
}

// Report is what a check found, and the plan for its repair.
type Report struct {
	// Sound means that no finding of severity [Error] remains.
	Sound        bool      `json:"sound"`
	Deep         bool      `json:"deep"`
	FilesChecked int       `json:"files_checked"`
	Findings     []Finding `json:"findings"`
	// ChecksumsRecorded counts the files that got their first.
	ChecksumsRecorded int `json:"checksums_recorded"`
	// Snapshot is the one that a repair made, if it needed one.
	Snapshot *int64 `json:"snapshot_id"`
	// SavedIn names the catalog table with the rows as they were before the repair, under RepairID.
	SavedIn  string `json:"saved_in,omitempty"`
	RepairID string `json:"repair_id,omitempty"`

	checker *checker
}

// Err is nil for a sound lake, and otherwise [ducklake.ErrUnsound].
func (r *Report) Err() error {
	var left, repairable int
	for _, f := range r.Findings {
		if f.Severity == Error && !f.Repaired {
			left++
			if f.Repairable {
				repairable++
			}
		}
	}
	if left == 0 {
		return nil
	}
	p := problem.New("the lake is not sound: %s", units.Plural(left, "problem")).Kind(problem.ErrUnsound)
	if repairable > 0 {
		return p.Hint("`%s` mends %d; the report says what to do about each", repairCommandFor(r.Deep), repairable)
	}
	return p.Hint("the report says what to do about each")
}

type checker struct {
	session *session.Session
	conn    *engine.Conn
	options Options
	files   *datafile.Files
	*survey
	findings      []Finding
	bounds        map[int64][]*tableBounds // by table
	partitionings map[int64][]catalog.Partitioning
	checksums     catalog.RecordedChecksums
	// promoted has the table and column ids that have been reported as such.
	promoted map[[2]int64]bool
	// bloomMisses counts, by column of the table being read, the files whose Bloom filter hides a value.
	bloomMisses map[string]int
	// dataPathFound means that storage shows some sign of the lake.
	dataPathFound bool
	// misfit names an inlined table whose columns are not its table's.
	misfit string
	// misnamed are the inlined tables that cannot be read, since their first columns are not named as the format has them.
	misnamed []catalog.InlinedTable
	// neverDeletedFrom is the result of [audit.Audit.NeverDeletedFrom], in a deep check of a format that has exact bounds.
	neverDeletedFrom map[int64]bool
	// unbounded has, in a deep check, the imported tables without bounds.
	unbounded map[int64]*unboundedTable
	// inlinedRows are copies that a deep check has yet to measure.
	inlinedRows []inlinedCopy
	// inlinedRowIDs names the result of [audit.Audit.ExportInlinedRowIDs], in a deep check.
	inlinedRowIDs string
}

// Run checks a lake and changes nothing. What it finds is in the report, not in the error.
func Run(ctx context.Context, lake *ducklake.Lake, options Options) (*Report, error) {
	s := session.Of(lake)
	if options.Progress == nil {
		options.Progress = func(string, int64, int64) {}
	}
	c := &checker{session: s, conn: s.Conn(), options: options, files: datafile.New(s.Conn(), s.Storage)}
	defer c.files.Close()
	options.Progress("Reading the catalog", 0, 0)
	if err := s.Catalog.Reload(ctx); err != nil {
		return nil, err
	}
	if err := s.Catalog.Read(ctx, func(tx *catalog.Tx) error { return c.checkCatalog(ctx, tx) }); err != nil {
		return nil, err
	}
	steps := []func(context.Context) error{c.checkStorage, c.checkDeletes, c.reportBounds}
	if options.Deep {
		steps = []func(context.Context) error{
			c.coverInlined, c.checkStorage, c.takeChecksums, c.checkDeletes, c.checkRows, c.checkRowGroupCounts,
			c.reportChanged, c.reportBounds, c.reportInexactBounds, c.reportMissingBounds,
		}
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	r := &Report{Deep: options.Deep, FilesChecked: len(c.stored), checker: c}
	for _, severity := range []string{Error, Warning} {
		for _, f := range c.findings {
			if f.Severity == severity {
				r.Findings = append(r.Findings, f)
			}
		}
	}
	r.Sound = r.Err() == nil
	return r, nil
}

func (c *checker) checkCatalog(ctx context.Context, tx *catalog.Tx) (err error) {
	c.findings = nil
	c.inlinedRows = nil
	c.promoted = map[[2]int64]bool{}
	if err := tx.Lake().CheckColumns(ctx); err != nil {
		return err
	}
	if c.survey, err = readSurvey(ctx, tx); err != nil {
		return err
	}
	c.checkSettings(tx.Settings())
	c.checkLaterRows()
	c.checkFileIDs()
	c.checkColumns()
	c.checkPaths()
	c.checkPromotions()
	for _, step := range []func(context.Context, *catalog.Tx) error{
		c.checkSchemas, c.checkTables, c.checkQueue, c.checkInlined, c.readBounds,
		c.checkBuckets, c.checkTags, c.checkProtection, c.readChecksums,
	} {
		if err := step(ctx, tx); err != nil {
			return err
		}
	}
	return nil
}

const (
	repairCommand = "lakectl check --repair"
	adviceRepair  = "run `" + repairCommand + "`"
)

// repairCommandFor goes as deep as the check did, since a repair mends only what it finds itself.
func repairCommandFor(deep bool) string {
	if deep {
		return "lakectl check --deep --repair"
	}
	return repairCommand
}

func (c *checker) report(f Finding) {
	if f.Severity == "" {
		f.Severity = Error
	}
	f.Repairable = f.fix != nil
	f.Advice = strings.ReplaceAll(cmp.Or(f.Advice, adviceRepair), repairCommand, repairCommandFor(c.options.Deep))
	c.findings = append(c.findings, f)
}
