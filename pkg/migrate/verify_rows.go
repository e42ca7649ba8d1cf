package migrate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
)

// verifyBefore compares each table, as it is about to be, with the source as its reference reader finds it.
// One that differs is not committed.
func (m *migration) verifyBefore(ctx context.Context) error {
	err := m.eachJob(ctx, func(j *tableJob) error {
		if j.report.err != nil {
			return nil
		}
		m.progress("Verifying "+j.report.Name, 0, 0)
		doubt, err := j.compare(ctx)
		j.report.Verified = VerifyRows
		if doubt != "" {
			j.report.Verified = NotVerified
			j.report.Notes = append(j.report.Notes, "the rows are not verified: "+doubt)
			return m.recover(ctx)
		}
		return err
	})
	return errors.Join(err, m.session.Catalog.DetachLake(ctx))
}

// verifyAfter reads the tables that have changed once more, by the catalog's rows as they were committed.
func (m *migration) verifyAfter(ctx context.Context) error {
	for _, j := range m.jobs {
		if j.report.Verified != VerifyRows || len(j.steps)+len(j.adopted) == 0 {
			continue
		}
		m.progress("Verifying "+j.report.Name, 0, 0)
		ours, err := j.digestTable(ctx)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		switch {
		case err != nil:
			j.report.setError(err)
		case ours != j.sourceDigest:
			j.report.setError(j.errMismatch(ours))
		}
		if err := m.recover(ctx); err != nil {
			return err
		}
	}
	return m.session.Catalog.DetachLake(ctx)
}

// compare returns a reason if nothing can be said, and an error if the rows differ.
func (j *tableJob) compare(ctx context.Context) (doubt string, mismatch error) {
	cannot := func(why any) string {
		return fmt.Sprintf("%s cannot judge this table: %s", j.source.Reference.Name, strings.SplitN(fmt.Sprint(why), "\n", 2)[0])
	}
	read := j.digestStaged
	if len(j.steps) == 0 {
		read = j.digestTable
	}
	ours, err := read(ctx)
	if err != nil {
		return "", err
	}
	j.sourceDigest, err = j.digestSource(ctx)
	switch {
	case err != nil:
		return cannot(err), nil
	case ours == j.sourceDigest:
		return "", nil
	case j.existing != nil && !j.existing.Following && j.existing.localChange != "":
		return "they differ, as they may: the lake's table has been changed since the cut-over", nil
	case j.knownMisreading() != "":
		return cannot("it finds other contents, and is known to misread " + j.knownMisreading()), nil
	}
	return "", j.errMismatch(ours)
}

// errRowsDiffer is the cause of the errors that a report shows as [Mismatch].
var errRowsDiffer = errors.New("the rows differ")

func (j *tableJob) errMismatch(ours rowDigest) error {
	return problem.New("its rows differ from the source's: the lake finds %d, and %s finds %d, with other contents",
		ours.rows, j.source.Reference.Name, j.sourceDigest.rows).
		Kind(problem.ErrUnsound).Because(errRowsDiffer).
		Hint("do not cut over; import it without %s, "+
			"and compare the two with EXCEPT ALL to see which reader or writer is at fault", remedy.VerifyRows)
}

func errUnreadable(err error) error {
	return problem.New("the lake cannot read the table: %v", err).Kind(problem.ErrUnsound).Because(errors.Join(err, errRowsDiffer)).
		Hint("`lakectl check` says which files are affected; %s brings them from the source again", remedy.Resync)
}

// inUTC runs work on a connection that spells times as every other of its kind does.
func inUTC(ctx context.Context, conn *engine.Conn, work func() (rowDigest, error)) (rowDigest, error) {
	defer conn.Close()
	if err := conn.Exec(ctx, "SET TimeZone = 'UTC'"); err != nil {
		return rowDigest{}, err
	}
	return work()
}

func (j *tableJob) digestSource(ctx context.Context) (rowDigest, error) {
	if err := j.session.Reach(ctx, j.origin.Location); err != nil {
		return rowDigest{}, err
	}
	if err := j.session.Engine.Load(ctx, j.source.Reference.Extensions...); err != nil {
		return rowDigest{}, err
	}
	scratch, err := os.MkdirTemp(j.session.Config.Engine.TempDir, "lakectl-verify-")
	if err != nil {
		return rowDigest{}, err
	}
	defer os.RemoveAll(scratch)
	conn, err := j.session.Engine.Connect(ctx)
	if err != nil {
		return rowDigest{}, err
	}
	return inUTC(ctx, conn, func() (rowDigest, error) {
		from, err := j.source.Reference.From(ctx, conn, scratch)
		if err != nil {
			return rowDigest{}, err
		}
		return digest(ctx, conn, j.presentColumns(), ownName, from)
	})
}

func (j *tableJob) digestTable(ctx context.Context) (rowDigest, error) {
	conn, err := j.session.AttachLake(ctx, catalog.LakeMode{Reads: &catalog.Reads{Tables: []int64{j.table.ID}}})
	if err != nil {
		return rowDigest{}, err
	}
	return inUTC(ctx, conn, func() (rowDigest, error) {
		c, err := digest(ctx, conn, j.presentColumns(), ownName, j.table.SQL())
		if err != nil {
			return c, errUnreadable(err)
		}
		return c, nil
	})
}

// digestStaged reads the files that will be live, less their deletes, through the extension.
func (j *tableJob) digestStaged(ctx context.Context) (rowDigest, error) {
	live := slices.DeleteFunc(slices.Clone(j.entries), func(e *fileEntry) bool { return e.End != foreign.Forever })
	paths := make([]string, len(live))
	for i, e := range live {
		paths[i] = e.data.Path
	}
	if err := j.session.Reach(ctx, paths...); err != nil {
		return rowDigest{}, err
	}
	conn, err := j.session.Engine.Connect(ctx)
	if err != nil {
		return rowDigest{}, err
	}
	return inUTC(ctx, conn, func() (total rowDigest, _ error) {
		files := datafile.New(conn, j.session.Storage)
		defer files.Close()
		for some := range slices.Chunk(live, filesPerQuery) {
			part, err := j.digestEntries(ctx, conn, files, some)
			if err != nil {
				return total, errUnreadable(err)
			}
			total = rowDigest{total.rows + part.rows, total.sum + part.sum}
		}
		return total, nil
	})
}

func (j *tableJob) digestEntries(ctx context.Context, conn *engine.Conn, files *datafile.Files, entries []*fileEntry) (rowDigest, error) {
	defer files.Reset()
	const deleted = "temp.main.staged_deletes"
	if err := conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+deleted+" ("+datafile.DeleteColumns+")"); err != nil {
		return rowDigest{}, err
	}
	source := datafile.Source{Columns: j.presentColumns(), Mappings: map[int64]catalog.NameMapping{}}
	var committed []catalog.DeleteFile
	for i, e := range entries {
		data, mapping := e.data, e.mapping(j.existing)
		data.ID, data.RowIDStart = int64(i), catalog.Some(0)
		if mapping != nil {
			data.MappingID = catalog.Some(data.ID)
		}
		source.Files = append(source.Files, data)
		source.Mappings[data.ID] = mapping
		if d := e.deleteFile; e.deletes == nil && d.Path != "" {
			d.DataFileID = data.ID
			committed = append(committed, d)
		}
		for _, batch := range e.deletes {
			insert := fmt.Sprintf("INSERT INTO %s SELECT %d, unnest('%s'::BIGINT[]), 0", deleted, data.ID, listOf(batch.rows))
			if err := conn.Exec(ctx, insert); err != nil {
				return rowDigest{}, err
			}
		}
	}
	if err := files.ReadDeletes(ctx, deleted, committed); err != nil {
		return rowDigest{}, err
	}
	scan, err := files.Scan(ctx, source)
	if err != nil {
		return rowDigest{}, err
	}
	live := fmt.Sprintf("%s ANTI JOIN %s USING (%s, %s)", scan, deleted, datafile.FileID, datafile.Position)
	return digest(ctx, conn, source.Columns, datafile.Name, live)
}

// knownMisreading names what in the table makes DuckDB's readers of it wrong, so that a difference proves nothing.
func (j *tableJob) knownMisreading() string {
	if slices.ContainsFunc(j.entries, func(e *fileEntry) bool {
		return e.file != nil && e.End == foreign.Forever && e.file.binding != nil && e.file.binding.TextAsBytes
	}) {
		return "text that is stored as plain bytes"
	}
	return j.source.Reference.Misreads
}

func (j *tableJob) presentColumns() []catalog.Column {
	if len(j.steps) == 0 {
		return j.existing.definition.Columns
	}
	return j.steps[len(j.steps)-1].definition.Columns
}

// rowDigest is the digest of some rows. Those of two sets of rows add up to that of both.
type rowDigest struct {
	rows int64
	sum  uint64
}

func ownName(column catalog.Column) string { return engine.Ident(column.Name) }

// digest sums a hash of each row, which takes constant memory and ignores order. name says what from calls a column.
func digest(
	ctx context.Context, conn *engine.Conn, columns []catalog.Column, name func(catalog.Column) string, from string,
) (c rowDigest, err error) {
	values := make([]string, len(columns))
	for i, column := range columns {
		values[i] = engine.Exact("CAST("+name(column)+" AS "+column.SQLType()+")", column.SQLType())
	}
	sum := "(coalesce(sum(" + engine.RowHash(values...) + "), 0) & 18446744073709551615::HUGEINT)::UBIGINT"
	err = conn.Get(ctx, "SELECT count(*), "+sum+" FROM "+from, &c.rows, &c.sum)
	return c, err
}
