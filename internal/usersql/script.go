// Package usersql runs the SQL that users give. It refuses what would harm the lake,
// reads and writes through the guards, and tells failures in the user's terms.
package usersql

import (
	"strings"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// script is a user's statements.
type script struct {
	statements []sqltext.Statement
	// args are the values of the last statement's parameters, which [script.bind] has numbered from $1.
	args []any
	// assertions run after the statements.
	assertions []sqltext.Statement
	// rollback is nil unless the script must be able to leave nothing behind.
	rollback *rollback
}

func parseScript(sql string) (*script, error) {
	if strings.Contains(sql, "\x00") {
		return nil, problem.Usage("the SQL holds a NUL byte").Hint("save it as UTF-8, and write that character as chr(0)")
	}
	statements := sqltext.Split(sql)
	if len(statements) == 0 {
		return nil, problem.Usage("there is no SQL to run").Hint("give a statement, such as \"SELECT 42\"")
	}
	return &script{statements: statements}, checkMaintenance(statements)
}

func (sc *script) last() int { return len(sc.statements) - 1 }

func (sc *script) texts() []string {
	texts := make([]string, len(sc.statements))
	for i, statement := range sc.statements {
		texts[i] = statement.Text
	}
	return texts
}

// argsOf returns the values for the statement at a position.
func (sc *script) argsOf(statement int) []any {
	if statement != sc.last() {
		return nil
	}
	return sc.args
}

// bind gives the last statement's parameters their values.
func (sc *script) bind(args []any) error {
	s := sc.statements[sc.last()]
	b, err := bindParameters(s, args)
	if err != nil {
		return err
	}
	if b.used < len(args) {
		return problem.Usage("the statement uses %d of the %d arguments", b.used, len(args)).
			Hint("give one for each parameter; only the last statement can have parameters")
	}
	sc.statements[sc.last()] = s.WithText(b.text)
	sc.args = b.values
	return nil
}
