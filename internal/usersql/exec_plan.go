package usersql

import (
	"fmt"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// batch is statements that commit together.
type batch struct {
	statements []sqltext.Statement
	// effects has what each of them runs, which for EXECUTE and EXPLAIN ANALYZE is another statement.
	effects []sqltext.Statement
	// bare statements run outside any transaction.
	bare bool
	// rollBack is set when the script itself ends the transaction with ROLLBACK.
	rollBack bool
	// begin is the line of its BEGIN, or 0.
	begin int
	// before counts the script's statements ahead of it, BEGIN and COMMIT too.
	before int
}

// line is where it starts in the script.
func (b batch) line() int {
	if b.begin > 0 || len(b.statements) == 0 {
		return b.begin
	}
	return b.statements[0].Line
}

func (b batch) calls(functions []string) bool {
	return slices.ContainsFunc(b.effects, func(s sqltext.Statement) bool { return s.Calls(functions...) != "" })
}

// changedOnlyBy counts the rows of each table whose only change is one statement of a kind, given what the statements did.
func (b batch) changedOnlyBy(kind string, done []Executed) map[string]int64 {
	counts, changed := map[string]int64{}, map[string]bool{}
	for i, s := range b.effects {
		// After these, a statement's target does not tell which table it changed.
		if s.At(0).Is("ALTER", "DROP") || copiesDatabase(s) || s.Calls(catalog.AddFilesFunctions...) != "" {
			return nil
		}
		name, _ := target(s)
		delete(counts, name)
		if done[i].Kind == kind && done[i].Rows != nil && *done[i].Rows > 0 && !changed[name] {
			counts[name] = *done[i].Rows
		}
		changed[name] = true
	}
	return counts
}

// planBatches groups a script into transactions, and refuses what it can tell will go wrong before any of it runs.
func planBatches(statements []sqltext.Statement, single bool) ([]batch, error) {
	var batches []batch
	open := single
	if single {
		batches = []batch{{}}
	}
	for nth, s := range statements {
		begins, ends := s.At(0).Is("BEGIN", "START"), s.At(0).Is("COMMIT", "END", "ROLLBACK", "ABORT")
		goesOn := len(s.Tokens) > 2 || len(s.Tokens) == 2 && !s.At(1).Is("TRANSACTION", "WORK")
		switch {
		case single && (begins || ends):
			return nil, problem.Usage("line %d: %s cannot be used in a single transaction", s.Line, s.Verb()).
				Hint("remove it, or leave out %s", remedy.SingleTransaction)
		case begins && open, ends && !open, ends && goesOn:
			return nil, problem.Usage("line %d: unexpected %s", s.Line, s.Text).Hint("pair each BEGIN with one COMMIT or ROLLBACK")
		case begins && goesOn:
			return nil, problem.Usage("line %d: unexpected text after %s", s.Line, s.Verb()).Hint("write BEGIN; with its semicolon")
		case begins:
			batches = append(batches, batch{begin: s.Line, before: nth})
			open = true
		case ends:
			batches[len(batches)-1].rollBack = s.At(0).Is("ROLLBACK", "ABORT")
			open = false
		case open:
			current := &batches[len(batches)-1]
			current.statements = append(current.statements, s)
		default:
			bare := prepares(s) || s.At(0).Is("ATTACH", "DETACH", "INSTALL", "PRAGMA", "VACUUM") && !copiesDatabase(s)
			batches = append(batches, batch{statements: []sqltext.Statement{s}, bare: bare, before: nth})
		}
	}
	if open && !single {
		return nil, problem.Usage("the SQL begins a transaction and never ends it").Hint("add COMMIT")
	}
	findEffects(batches)
	for _, b := range batches {
		if err := b.checkKnownFaults(); err != nil {
			return nil, err
		}
	}
	return batches, nil
}

// planAsserted is [planBatches] for a script that assertions may stop. Only its one batch that is not bare can change anything.
func planAsserted(statements []sqltext.Statement, single bool) ([]batch, error) {
	begins := slices.ContainsFunc(statements, func(s sqltext.Statement) bool { return s.At(0).Is("BEGIN", "START") })
	batches, err := planBatches(statements, single || !begins)
	if err != nil {
		return nil, err
	}
	const hint = "leave out BEGIN and COMMIT: with assertions, the whole script is one transaction"
	commits := slices.DeleteFunc(slices.Clone(batches), func(b batch) bool { return b.bare })
	switch {
	case len(commits) > 1:
		return nil, problem.Usage("line %d starts a second transaction, and a failed assertion could not take back the first",
			commits[1].line()).Hint(hint)
	case commits[0].rollBack:
		return nil, problem.Usage("the script ends its transaction with ROLLBACK, so there is nothing to assert").
			Hint("end it with COMMIT; to commit nothing, add %s", remedy.DryRun)
	}
	return batches, nil
}

func findEffects(batches []batch) {
	prepared := map[string]sqltext.Statement{}
	for i, b := range batches {
		for _, s := range b.statements {
			effect := s.Inner()
			switch {
			case s.At(0).Is("PREPARE"):
				prepared[engine.FoldName(s.At(1).Text)] = effect
				effect = s
			case effect.At(0).Is("EXECUTE"):
				effect = prepared[engine.FoldName(effect.At(1).Text)]
			}
			batches[i].effects = append(batches[i].effects, effect)
		}
	}
}

// keepViewsPortable respells the names in views that the extension would take for the lake's own.
func keepViewsPortable(statements []sqltext.Statement) {
	for i, s := range statements {
		if s.At(0).Is("CREATE") && s.At(afterCreate(s)).Is("VIEW", "RECURSIVE") {
			statements[i] = s.WithText(definition.PortableView(s.Text))
		}
	}
}

// hasNestedParameter reports whether a statement makes a macro of the lake that takes a list, a struct or a map.
func hasNestedParameter(s sqltext.Statement) bool {
	if !s.At(0).Is("CREATE") || !s.At(afterCreate(s)).Is("MACRO", "FUNCTION") {
		return false
	}
	inParameters := true
	for i, token := range s.Tokens {
		if token.Depth == 0 && token.Is("(") {
			inParameters = s.At(s.Closing(i)+1).Is("AS") && (inParameters || s.At(i-1).Is(","))
		} else if token.Depth == 0 && token.Is("AS") {
			inParameters = false
		}
		nested := token.Is("[", "{") || token.Is("STRUCT", "MAP", "ROW") && s.At(i+1).Is("(")
		if inParameters && nested {
			return true
		}
	}
	return false
}

// readsPastOf returns the first of the tables that a statement reads at an earlier snapshot, or "".
func readsPastOf(s sqltext.Statement, tables []string) string {
	for i := range s.Tokens {
		if !s.Matches(i, "AT", "(") {
			continue
		}
		// The name stands before AT, or before its alias.
		for _, name := range []string{s.At(i - 1).Text, s.At(i - 2).Text, s.At(i - 3).Text} {
			if slices.Contains(tables, engine.FoldName(name)) {
				return name
			}
		}
	}
	return ""
}

// checkKnownFaults refuses the transactions that the extension commits wrongly.
func (b batch) checkKnownFaults() error {
	const unusable = "DuckLake would then be unable to open the lake"
	var created, altered, written []string
	for _, s := range b.effects {
		if err := guard.CheckText(fmt.Sprint("line ", s.Line), storedText(s)...); err != nil {
			return err
		}
		if hasNestedParameter(s) {
			return problem.New("line %d gives a macro a parameter with a nested type or default, and %s", s.Line, unusable).
				Hint("leave out that type or default")
		}
		changed := readsPastOf(s, written)
		if changed != "" {
			return problem.New("line %d reads an earlier version of %s after its transaction changed rows of it, "+
				"and DuckLake would mix those changes in", s.Line, changed).
				Hint("use `lakectl restore`, or first copy the old rows to a temporary table")
		}
		name, next := target(s)
		switch s.Verb() {
		case "CREATE":
			created = append(created, name)
		case "DELETE", "TRUNCATE", "UPDATE", "MERGE", "INSERT", "COPY":
			if deletesRows(s) || writesRows(s) {
				written = append(written, name)
			}
		case "ALTER", "COMMENT":
			if s.Matches(next, "RENAME", "TO") && slices.Contains(altered, name) && !slices.Contains(created, name) {
				return problem.New("line %d renames %s after its transaction altered it, and %s", s.Line, name, unusable).
					Hint("rename the table in a transaction of its own")
			}
			altered = append(altered, name)
		}
	}
	return nil
}
