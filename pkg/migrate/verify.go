package migrate

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
)

// verifyRows compares each table, as the DuckLake extension reads it, with the source as its judge does.
func (m *Migration) verifyRows(ctx context.Context) error {
	for i, j := range m.jobs {
		if j.report.err != nil {
			continue
		}
		m.progress("Verifying "+j.report.Name, i, len(m.jobs))
		j.report.Verified = NotVerified
		doubt, err := j.compare(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		switch {
		case err != nil:
			j.report.Verified = Mismatch
			j.report.setError(err)
		case doubt != "":
			j.report.Notes = append(j.report.Notes, "the rows are not verified: "+doubt)
		default:
			j.report.Verified = VerifyRows
		}
		if err := m.recover(ctx); err != nil {
			return err
		}
	}
	return m.session.Catalog.DetachLake(ctx)
}

// compare returns a reason if nothing can be said, and an error if the rows differ.
func (j *job) compare(ctx context.Context) (doubt string, mismatch error) {
	judge := j.source.Judge
	cannot := func(why any) string {
		return fmt.Sprintf("%s cannot judge this table: %s", judge.Name, strings.SplitN(fmt.Sprint(why), "\n", 2)[0])
	}
	if err := j.session.Reach(ctx, j.origin.Location); err != nil {
		return cannot(err), nil
	}
	if err := j.session.Engine.Load(ctx, judge.Extensions...); err != nil {
		return cannot(err), nil
	}
	conn, err := j.session.AttachLake(ctx, catalog.LakeMode{})
	if err != nil {
		return cannot(err), nil
	}
	defer conn.Close()
	if err := conn.Exec(ctx, "SET TimeZone = 'UTC'"); err != nil {
		return cannot(err), nil
	}
	columns := j.presentColumns()
	ours, err := digest(ctx, conn, columns, j.table.SQL())
	if err != nil {
		return "", problem.New("the lake cannot read the table: %v", err).Kind(problem.ErrUnsound).Because(err).Hint("drop it, and import it again with --copy")
	}
	scratch, err := os.MkdirTemp(j.session.Config.Engine.TempDir, "lakectl-verify-")
	if err != nil {
		return cannot(err), nil
	}
	defer os.RemoveAll(scratch)
	from, err := judge.From(ctx, conn, scratch)
	if err != nil {
		return cannot(err), nil
	}
	theirs, err := digest(ctx, conn, columns, from)
	switch {
	case err != nil:
		return cannot(err), nil
	case ours == theirs:
		return "", nil
	case j.prior != nil && !j.prior.Following && j.prior.touched != "":
		return "they differ, as they may: the lake's table has been changed since the cut-over", nil
	case j.knownMisreading() != "":
		return cannot("it finds other contents, and is known to misread " + j.knownMisreading()), nil
	}
	return "", problem.New("its rows differ from the source's: the lake has %d, and %s finds %d, with other contents", ours.rows, judge.Name, theirs.rows).
		Kind(problem.ErrUnsound).Hint("do not cut over; compare the two with EXCEPT ALL to see which reader or writer is at fault")
}

// knownMisreading names what in the table makes DuckDB's readers of it wrong, so that a difference proves nothing.
func (j *job) knownMisreading() string {
	if slices.ContainsFunc(j.stays, func(s *stay) bool {
		return s.file != nil && s.End == foreign.Forever && s.file.binding != nil && s.file.binding.escapes
	}) {
		return "text that is stored as plain bytes"
	}
	return j.source.Judge.Misreads
}

func (j *job) presentColumns() []catalog.Column {
	if len(j.steps) == 0 {
		return j.prior.layout.columns
	}
	return j.steps[len(j.steps)-1].layout.columns
}

type contents struct {
	rows int64
	sum  string
}

// digest sums a hash of each row's text, which takes constant memory and ignores order.
func digest(ctx context.Context, conn *engine.Conn, columns []catalog.Column, from string) (c contents, err error) {
	values := make([]string, len(columns))
	for i, column := range columns {
		values[i] = "CAST(" + engine.Ident(column.Name) + " AS " + column.SQLType() + ")::VARCHAR"
	}
	err = conn.Get(ctx, "SELECT count(*), coalesce(sum(hash(to_json(["+strings.Join(values, ", ")+"])::VARCHAR)), 0)::VARCHAR FROM "+from, &c.rows, &c.sum)
	return c, err
}
