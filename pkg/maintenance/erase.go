package maintenance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/erase"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/where"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/write"
)

// ErasureOptions say which rows to erase.
type ErasureOptions struct {
	// Table also covers the dropped tables that have had its name.
	Table string
	// Where is a SQL condition. It may name columns that have been dropped.
	Where string
	// Key names the columns that tell which row is which, so that the rows with the key of a matching one are erased too.
	// Without it a row goes by its id alone, and the erasure is refused if another has had the same values. "rowid" allows that.
	Key []string
	// Continues, if set, is the id of an unfinished erasure. The run is refused unless that has the same table and condition.
	Continues string
	// Author and Message go into the audit log and the receipt, and may have no literal of the condition.
	Author, Message string
	// AllowManyRows goes on even if that is more than a tenth of the table.
	AllowManyRows bool
	// AllowRecent also deletes the files that were in use within the last hour, as those that had the rows have been.
	// Without it, the erasure is finished by running it again after an hour.
	AllowRecent bool
	// Progress, if set, is told what is being worked on.
	Progress func(doing string, done, total int64)
}

// PlanErasure finds the rows that meet a condition in any retained version, with all their other versions.
//
// Apply takes them out of every snapshot in one commit, and then their values out of storage. It cannot be undone.
// Its error is [ducklake.ErrPartial] while any of the receipt's remains is unfinished. Planning and applying it again goes on from there,
// and so does that after a kill. Preview gives the rows too, for which the lake may be read-only.
func PlanErasure(ctx context.Context, lake *ducklake.Lake, options ErasureOptions) (ducklake.Plan[Erasure], error) {
	p := &erasurePlan{session: session.Of(lake), options: options, literals: erase.LiteralsOf(options.Where)}
	if options.Progress == nil {
		p.options.Progress = func(string, int64, int64) {}
	}
	if strings.TrimSpace(options.Where) == "" {
		return nil, problem.Usage("an erasure needs a condition").Hint(`give one such as "email = 'someone@example.com'"`)
	}
	if p.literals.In(options.Message) || p.literals.TextsIn(options.Author) {
		return nil, problem.Usage("the message or the author has a value from the condition, which the audit log would keep").
			Hint("name the request instead, such as by its ticket")
	}
	if err := p.session.Catalog.Location.CheckCommits(); err != nil {
		return nil, err
	}
	if err := prepare(ctx, p.session, true); err != nil {
		return nil, err
	}
	var err error
	if p.predicate, err = where.Parse(ctx, p.session.Conn(), options.Where); err != nil {
		return nil, err
	}
	return p, nil
}

type erasurePlan struct {
	session   *session.Session
	options   ErasureOptions
	predicate *where.Predicate
	literals  erase.Literals
	once      problem.Once
}

// erasureRecord is one as the catalog keeps it.
type erasureRecord = erase.Record[Erasure]

// findings is what one look at the lake shows.
type findings struct {
	*erase.Found
	changes []catalog.Erasure
	copies  []erase.Remain
	// namesakes are the other tables that travel by the name reaches, and that have matching rows.
	namesakes []erase.Remain
	// unfinished are the earlier erasures with the same tables and condition, and others the rest of those tables'.
	unfinished, others []erasureRecord
}

func (p *erasurePlan) find(ctx context.Context, open write.Opener) (f findings, err error) {
	p.options.Progress("Finding the rows", 0, 0)
	if f.Found, err = erase.Find(ctx, open, p.options.Table, p.predicate, p.options.Key); err != nil {
		return f, err
	}
	if f.changes, err = f.Changes(ctx); err != nil {
		return f, err
	}
	if f.copies, err = f.Copies(ctx, f.changes, p.literals); err != nil {
		return f, err
	}
	if f.namesakes, err = f.Namesakes(ctx); err != nil {
		return f, err
	}
	records, err := readErasures(ctx, p.session.Catalog)
	if err != nil {
		return f, err
	}
	for _, r := range records {
		switch {
		case !slices.Contains(f.TableIDs(), r.TableID):
		case r.Finished.IsZero() && r.Work.Fingerprint == erase.Fingerprint(r.ID, p.options.Where):
			f.unfinished = append(f.unfinished, r)
		default:
			f.others = append(f.others, r)
		}
	}
	if id := p.options.Continues; id != "" && !slices.ContainsFunc(f.unfinished, func(r erasureRecord) bool { return r.ID == id }) {
		return f, problem.Usage("the receipt is that of the erasure %s, which had another table or condition", id).
			Hint("give those as they were, or name another file for this one")
	}
	return f, nil
}

func readErasures(ctx context.Context, c *catalog.Catalog) ([]erasureRecord, error) {
	return catalog.Get(ctx, c, func(tx *catalog.Tx) ([]erasureRecord, error) { return erase.Records[Erasure](ctx, tx) })
}

// resumes reports whether there is nothing to do but to finish what has been begun.
func (f findings) resumes() bool { return len(f.changes) == 0 && len(f.unfinished) > 0 }

// checkShare refuses more than a tenth of the table's present rows, or of the versions of all its snapshots.
func (p *erasurePlan) checkShare(f findings) error {
	const message = "the condition matches %v of the %s that %s has%s, which is more than a tenth"
	total, table := f.Totals(), f.Subjects[0]
	var refusal *problem.Error
	switch {
	case p.options.AllowManyRows:
		return nil
	case 10*total.Live > total.AllLive:
		refusal = problem.Usage(message, total.Live, units.Plural(total.AllLive, "row"), table, "")
	case 10*total.Versions > total.AllVersions && total.Rows > 1:
		refusal = problem.Usage(message, total.Versions, units.Plural(total.AllVersions, "row"), table, " in all its history")
	default:
		return nil
	}
	return refusal.Hint("look at them with %s; if they are all to go for good, add %s", remedy.DryRun, remedy.AllowManyRows)
}

func (p *erasurePlan) Preview(ctx context.Context) (*Erasure, error) {
	open, closeFiles := previewOpener(p.session)
	defer closeFiles()
	f, err := p.find(ctx, open)
	if err != nil {
		return nil, err
	}
	record := p.newRecord(f)
	if f.resumes() {
		record = f.unfinished[len(f.unfinished)-1]
	}
	if err := record.Work.Recheck(ctx, p.session); err != nil {
		return nil, err
	}
	receipt := &record.Receipt
	receipt.DryRun, receipt.Resumed = true, f.resumes()
	receipt.setRemains(record.Work.Copies, f.misfits(), f.namesakes)
	if tooMany := p.checkShare(f); tooMany != nil {
		receipt.note("That is more than a tenth of the table, so the erasure needs %s.", remedy.AllowManyRows)
	}
	if !p.options.AllowRecent && len(receipt.Files) > 0 && !f.resumes() {
		receipt.note("The old files would stay for an hour, until the erasure is run again. %s deletes them at once.", remedy.AllowRecent)
	}
	const mostShown = 100
	samples, err := f.Samples(ctx, mostShown)
	for _, sample := range samples {
		receipt.Sample = append(receipt.Sample, ErasedRows(sample))
	}
	return receipt, err
}

// misfits names the subjects that the condition cannot be held against.
func (f findings) misfits() (remains []erase.Remain) {
	for _, s := range f.Subjects {
		if s.Misfit == "" || !s.HasRows() {
			continue
		}
		place := s.String()
		if s.End.Valid {
			place += fmt.Sprintf(" (dropped in snapshot %d)", s.End.V)
		}
		remains = append(remains, erase.Remain{
			Kind: "other_columns", Place: place, Unfinished: s.End.Valid,
			Why:  "The condition does not fit this table's columns, so its rows were not looked at.",
			Step: "erase with a condition that fits it, or expire its history",
		})
	}
	return remains
}

// Erasures returns the receipts of all that were begun on the lake, newest first.
func Erasures(ctx context.Context, lake *ducklake.Lake) ([]Erasure, error) {
	records, err := readErasures(ctx, session.Of(lake).Catalog)
	receipts := []Erasure{}
	for _, record := range slices.Backward(records) {
		receipts = append(receipts, record.Receipt)
	}
	return receipts, err
}

// isRefusal reports whether a commit is sure not to have been made.
func isRefusal(err error) bool {
	return errors.Is(err, problem.ErrConflict) || errors.Is(err, problem.ErrBusy)
}
