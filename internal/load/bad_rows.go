package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/tabular"
	"github.com/lakectl/lakectl/internal/units"
)

// BadRowsShown is how many bad rows an error or a report names.
const BadRowsShown = 100

// BadRow is one that cannot be loaded.
type BadRow struct {
	File string `json:"file"`
	// Line is the row's number in Parquet and in a sheet.
	Line   int64  `json:"line"`
	Reason string `json:"reason"`
}

// BadRows are the first of some number.
type BadRows struct {
	Count int64    `json:"bad_row_count"`
	First []BadRow `json:"bad_rows"`
}

type badRowsError struct {
	BadRows
	messages []string
}

func (badRowsError) Error() string { return "the input has bad rows" }

// BadRowsOf returns those that are the cause of an error, if any.
func BadRowsOf(err error) (BadRows, bool) {
	cause, ok := errors.AsType[badRowsError](err)
	return cause.BadRows, ok
}

func (e *badRowsError) add(row BadRow, message string) {
	e.First = append(e.First, row)
	e.messages = append(e.messages, message)
}

// problem has a line for each row. what says what is wrong with several.
func (e badRowsError) problem(what string) *problem.Error {
	if e.Count == 1 {
		return problem.New("%s", e.messages[0]).Because(e)
	}
	lines := slices.Concat([]string{fmt.Sprintf("%d %s, and nothing was loaded:", e.Count, what)}, e.messages)
	if more := e.Count - int64(len(e.First)); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return problem.New("%s", strings.Join(lines, "\n")).Because(e)
}

func (p *Plan) badRow(at position, reason string) BadRow {
	row := BadRow{Line: at.line.V, Reason: reason}
	if at.file.Valid {
		row.File = p.inputs[at.file.V].Name
	}
	return row
}

// eachBadRow visits them in the input's order. limit is a LIMIT clause, or "".
func (p *Plan) eachBadRow(ctx context.Context, conn *engine.Conn, limit string, visit func(position, tabular.Fault, string) error) error {
	text := "coalesce(" + textColumn + ", '')"
	if limit != "" {
		text = "''"
	}
	query := fmt.Sprintf("SELECT %s, %s, %s, %s FROM %s WHERE %[3]s IS NOT NULL ORDER BY 1, 2 %[6]s",
		fileColumn, lineColumn, faultColumn, text, p.judgedRows(), limit)
	return conn.Select(ctx, query, func(row engine.Row) error {
		var at position
		var faults, text string
		if err := row.Scan(&at.file, &at.line, &faults, &text); err != nil {
			return err
		}
		return visit(at, tabular.ParseFaults(faults), text)
	})
}

// findBadRows refuses the input if it has any, or else leaves them out for the rejects file.
func (p *Plan) findBadRows(ctx context.Context, conn *engine.Conn) error {
	if !p.mayHaveBadRows() {
		return nil
	}
	report := badRowsError{}
	type tally struct {
		at   position
		rows int64
	}
	tallies, err := engine.Collect(ctx, conn,
		"SELECT "+fileColumn+", count(*) FROM "+p.judgedRows()+" WHERE "+faultColumn+" IS NOT NULL GROUP BY ALL",
		func(t *tally) []any { return []any{&t.at.file, &t.rows} })
	if err != nil || len(tallies) == 0 {
		return err
	}
	if p.inPlace {
		return errNeedsLines
	}
	for _, t := range tallies {
		report.Count += t.rows
		if t.at.file.Valid {
			p.Files[t.at.file.V].Rows -= t.rows
		}
	}
	hint := ""
	err = p.eachBadRow(ctx, conn, fmt.Sprint("LIMIT ", BadRowsShown), func(at position, fault tabular.Fault, _ string) error {
		report.add(p.badRow(at, fault.Reason), p.describe(at)+": "+fault.Reason)
		hint = cmp.Or(hint, fault.Hint)
		return nil
	})
	switch {
	case err != nil:
		return err
	case report.Count == p.Rows, p.text != nil && p.text.HasDoubtfulRows():
	case p.request.DeleteMissing:
		hint += "; with --delete-missing no row can be set aside, as its key would count as missing"
	case p.request.Rejects == "":
		hint += "; --rejects FILE loads the other rows"
	default:
		p.Rejected, p.Rows, p.BadRows = report.Count, p.Rows-report.Count, report.First
		return nil
	}
	return report.problem("rows are bad").Hint("%s", hint)
}

// Partial returns the error of kind [problem.ErrPartial] that a load with rejected rows ends in, or nil.
func (p *Plan) Partial(dryRun bool) error {
	if p.Rejected == 0 {
		return nil
	}
	rows := units.Plural(p.Rejected, "bad row")
	if dryRun {
		return problem.New("%s would be set aside in %s", rows, p.request.Rejects).Hint("mend them first, or load the others now").
			Kind(problem.ErrPartial)
	}
	return problem.New("the load left out %s, which %s now has", rows, p.request.Rejects).Hint("%s", p.howToMend()).Kind(problem.ErrPartial)
}

func (p *Plan) howToMend() string {
	const apart = "mend what it lists in a file of its own, and "
	switch {
	case p.request.LatestBy != "":
		return "mend those rows in the input, and upsert all of it again without --once, since a later version of a key may be there"
	case p.Mode == Upsert:
		return apart + "upsert that"
	case p.Mode == Replace:
		return apart + "append that, since another replace would remove the rest"
	}
	return apart + "load that"
}
