package guard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// AssertedRows is how many of its rows a failed assertion carries.
const AssertedRows = 20

// WritingFunctions look like reads, and some reach storage before a read-only attach can stop them.
var WritingFunctions = slices.Concat(
	catalog.AddFilesFunctions, catalog.SetOptionFunctions, catalog.CommitFunctions,
	[]string{"postgres_execute", "mysql_execute", "dbgen", "dsdgen"})

// changingFunctions are all those that change the lake, or its next commit.
var changingFunctions = slices.Concat(
	WritingFunctions, catalog.CommitMessageFunctions, slices.Sorted(maps.Keys(catalog.MaintenanceFunctions)))

// FailedAssertion is a query that should have returned no row, and its first rows.
type FailedAssertion struct {
	Query string
	resultset.Sample
}

type assertionsError []FailedAssertion

func (assertionsError) Error() string { return "an assertion returned rows" }

// FailedAssertions returns those that are the cause of an error, if any.
func FailedAssertions(err error) []FailedAssertion {
	failed, _ := errors.AsType[assertionsError](err)
	return failed
}

// CheckAssertions refuses, before any work, what [Writer.Assert] cannot run.
func CheckAssertions(queries []string) error {
	for _, query := range queries {
		if _, err := parseAssertion(query); err != nil {
			return err
		}
	}
	return nil
}

func parseAssertion(query string) (s sqltext.Statement, err error) {
	const example = `give a query for the rows that must not exist, such as "FROM orders WHERE total < 0"`
	statements := sqltext.Split(query)
	switch {
	case len(statements) == 0:
		return s, problem.Usage("an assertion is empty").Hint(example)
	case len(statements) > 1:
		return s, problem.Usage("the assertion %q holds more than one statement", query).Hint("give each query as an assertion of its own")
	}
	s = statements[0]
	function := s.Calls(changingFunctions...)
	switch {
	case !s.IsQuery() || strings.Contains(query, "\x00") || !sqltext.IsFragment(s.Text):
		return s, problem.Usage("the assertion %q is not a query", query).Hint(example)
	case function != "":
		return s, refuseChange(function)
	case s.Find("AT", "(") >= 0 || s.Calls(catalog.ChangeFeedFunctions...) != "":
		return s, problem.Usage("the assertion %q reads earlier snapshots, "+
			"into which DuckLake would mix the changes that are not yet committed", query).
			Hint("work out the earlier value beforehand, and compare with that")
	}
	return s, nil
}

func refuseChange(function string) error {
	return problem.Usage("an assertion only reads, and cannot call %s", function).Hint("take that call out of it")
}

// Assert runs queries that must return no row, on the lake as the transaction has it so far. It runs all of them.
// If any returns rows, the error is [problem.ErrUnsound], and [FailedAssertions] gets the rows from it.
func (w *Writer) Assert(ctx context.Context, queries []string) error {
	if len(queries) == 0 {
		return nil
	}
	// The extension's own retry would commit on top of another writer's rows, which no assertion has seen.
	if err := w.set(ctx, catalog.RetrySetting, 0); err != nil {
		return err
	}
	redefined, err := w.redefinedTables(ctx)
	if err != nil {
		return err
	}
	var failed assertionsError
	for _, query := range queries {
		s, err := parseAssertion(query)
		if err != nil {
			return err
		}
		sample, err := w.sample(ctx, s, redefined)
		if err != nil {
			return explainAssertion(query, err)
		}
		if len(sample.Rows) > 0 {
			failed = append(failed, FailedAssertion{query, sample})
		}
	}
	if len(failed) == 0 {
		return nil
	}
	which := "the assertion"
	if len(queries) > 1 {
		which = fmt.Sprintf("%d of %d assertions", len(failed), len(queries))
	}
	return problem.New("%s returned rows, so nothing was committed", which).
		Hint("mend the data; or the assertion, which must select the wrong rows and not count them").
		Kind(problem.ErrUnsound).Because(failed)
}

func explainAssertion(query string, err error) error {
	failure, fromEngine := errors.AsType[*engine.Error](err)
	if !fromEngine {
		return err
	}
	// Its excerpt would show the SQL that is wrapped around the user's.
	return problem.New("the assertion %q cannot run, so nothing was committed: %s", query, failure.Message).
		Hint("try it with `lakectl query`").Because(err)
}

func (w *Writer) sample(ctx context.Context, s sqltext.Statement, redefined []string) (sample resultset.Sample, err error) {
	columns, err := resultset.Describe(ctx, w.conn, "FROM ("+s.Text+"\n)")
	if err != nil {
		return sample, err
	}
	read := Read{
		SQL: resultset.SampleQuery(s.Text, columns, AssertedRows), Unplanned: s.Pivots(),
		Past: true, Writing: true, Redefined: redefined, Vet: vetAssertion,
	}
	err = Filters(ctx, w.session, w.conn, read, func() (err error) {
		sample, err = resultset.ReadSample(ctx, w.conn, s.Text, columns, AssertedRows)
		return err
	})
	return sample, err
}

// vetAssertion stops the calls that a view or a macro hides.
func vetAssertion(operators []string) error {
	for _, operator := range operators {
		name := engine.FoldName(operator)
		if catalog.IsMaintenanceOperator(name) || slices.Contains(changingFunctions, name) {
			return refuseChange(name)
		}
	}
	return nil
}

// redefinedTables names those that the transaction has made or altered. DuckDB gives each version of a table another oid.
func (w *Writer) redefinedTables(ctx context.Context) ([]string, error) {
	const ofLake = " FROM duckdb_tables() WHERE database_name = '" + catalog.LakeName + "'"
	outside, err := w.session.Engine.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer outside.Close()
	committed, err := engine.Column[int64](ctx, outside, "SELECT table_oid"+ofLake)
	if err != nil {
		return nil, err
	}
	return engine.Column[string](ctx, w.conn, "SELECT table_name"+ofLake+" AND ("+engine.Among("table_oid", committed)+") IS NOT TRUE")
}
