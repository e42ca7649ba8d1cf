package ducklake

import (
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// batch is statements that commit together.
type batch struct {
	statements []sqltext.Statement
	// bare statements run outside any transaction.
	bare bool
	// rollBack is set when the script itself ends the transaction with ROLLBACK.
	rollBack bool
}

// planBatches groups a script into transactions, and refuses what it can tell will go wrong before any of it runs.
func planBatches(statements []sqltext.Statement, single bool) ([]batch, error) {
	var batches []batch
	open := single
	if single {
		batches = []batch{{}}
	}
	for _, s := range statements {
		begins, ends := s.At(0).Is("BEGIN", "START"), s.At(0).Is("COMMIT", "END", "ROLLBACK", "ABORT")
		switch {
		case single && (begins || ends):
			return nil, problem.Usage("line %d: %s cannot be used in a single transaction", s.Line, s.Verb()).Hint("remove it, or leave out --single-transaction")
		case begins && open, ends && !open, ends && len(s.Tokens) > 1 && (len(s.Tokens) > 2 || !s.At(1).Is("TRANSACTION", "WORK")):
			return nil, problem.Usage("line %d: unexpected %s", s.Line, s.Text).Hint("pair each BEGIN with one COMMIT or ROLLBACK")
		case begins && len(s.Tokens) > 1 && (len(s.Tokens) > 2 || !s.At(1).Is("TRANSACTION", "WORK")):
			return nil, problem.Usage("line %d: unexpected text after %s", s.Line, s.Verb()).Hint("write BEGIN; with its semicolon")
		case begins:
			batches, open = append(batches, batch{}), true
		case ends:
			batches[len(batches)-1].rollBack, open = s.At(0).Is("ROLLBACK", "ABORT"), false
		case open:
			batches[len(batches)-1].statements = append(batches[len(batches)-1].statements, s)
		default:
			bare := prepares(s) || s.At(0).Is("ATTACH", "DETACH", "CHECKPOINT", "FORCE", "INSTALL", "PRAGMA", "VACUUM")
			batches = append(batches, batch{statements: []sqltext.Statement{s}, bare: bare})
		}
	}
	if open && !single {
		return nil, problem.Usage("the SQL begins a transaction and never ends it").Hint("add COMMIT")
	}
	for _, b := range batches {
		if err := b.checkKnownFaults(); err != nil {
			return nil, err
		}
	}
	return batches, nil
}

// checkKnownFaults refuses two kinds of transaction that the extension commits wrongly.
func (b batch) checkKnownFaults() error {
	var created, altered, deleted []string
	for _, s := range b.statements {
		for i := range s.Tokens {
			// The name stands before AT, or before its alias.
			for _, name := range []string{s.At(i - 1).Text, s.At(i - 2).Text, s.At(i - 3).Text} {
				if s.Matches(i, "AT", "(") && slices.Contains(deleted, strings.ToLower(name)) {
					return problem.New("line %d reads an earlier version of %s after its transaction changed rows of it, and DuckLake would leave those rows out", s.Line, name).
						Hint("use `lakectl restore`, or first copy the old rows to a temporary table")
				}
			}
		}
		name, next := target(s)
		switch s.Verb() {
		case "CREATE":
			created = append(created, name)
		case "DELETE", "TRUNCATE", "UPDATE", "MERGE":
			deleted = append(deleted, name)
		case "ALTER", "COMMENT":
			if s.Matches(next, "RENAME", "TO") && slices.Contains(altered, name) && !slices.Contains(created, name) {
				return problem.New("line %d renames %s after its transaction altered it, and DuckLake would then be unable to open the lake", s.Line, name).
					Hint("rename the table in a transaction of its own")
			}
			altered = append(altered, name)
		}
	}
	return nil
}
