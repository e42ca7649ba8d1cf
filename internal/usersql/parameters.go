package usersql

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// parameter is ?, ?1, $1 or $name in a statement's text.
type parameter struct {
	start, end int
	// name is a number, which counts the arguments from 1, or a word.
	name string
}

func findParameters(s sqltext.Statement) []parameter {
	var parameters []parameter
	highest := 0
	for i, token := range s.Tokens {
		p := parameter{start: token.Start, end: token.End}
		next := s.At(i + 1)
		switch {
		case token.Kind == sqltext.Word && strings.HasPrefix(token.Text, "$"):
			p.name = token.Text[1:]
		case !token.Is("?"):
			continue
		case next.Kind == sqltext.Word && next.Start == token.End && strings.Trim(next.Text, "0123456789") == "":
			p.name, p.end = next.Text, next.End
		default:
			p.name = strconv.Itoa(highest + 1)
		}
		number, _ := strconv.Atoi(p.name) // A word leaves the count as it is.
		highest = max(highest, number)
		parameters = append(parameters, p)
	}
	return parameters
}

// argument returns the position of the parameter's value among the arguments, or -1.
func (p parameter) argument(args []any) int {
	number, err := strconv.Atoi(p.name)
	if err != nil {
		return slices.IndexFunc(args, func(arg any) bool {
			named, isNamed := arg.(sql.NamedArg)
			return isNamed && engine.SameName(named.Name, p.name)
		})
	}
	if number > len(args) {
		return -1
	}
	return number - 1
}

// bindParameters numbers a statement's parameters from $1 without a gap, and returns the value of each. The guards
// then know which value DuckDB will put where: the driver would fall back on positions for a name that it lacks.
func bindParameters(s sqltext.Statement, args []any) (text string, values []any, err error) {
	var numbered strings.Builder
	numbers := map[int]int{} // by argument
	copied := 0
	for _, p := range findParameters(s) {
		argument := p.argument(args)
		if argument < 0 {
			return "", nil, problem.Usage("there is no argument for the parameter $%s", p.name).
				Hint("give one for each ? or $1, and an sql.Named for each $name")
		}
		if numbers[argument] == 0 {
			values = append(values, plainValue(args[argument]))
			numbers[argument] = len(values)
		}
		// The spaces keep it apart from a word beside it.
		fmt.Fprintf(&numbered, "%s $%d ", s.Text[copied:p.start], numbers[argument])
		copied = p.end
	}
	return numbered.String() + s.Text[copied:], values, nil
}

// plainValue resolves pointers and [driver.Valuer] once, so that the guards and the statement see one value.
func plainValue(arg any) any {
	named, isNamed := arg.(sql.NamedArg)
	if isNamed {
		arg = named.Value
	}
	value, err := driver.DefaultParameterConverter.ConvertValue(arg)
	if err != nil {
		return arg // The driver takes more, such as slices, and reports what it does not take.
	}
	return value
}

// argumentOf returns the position of the value that a token of a bound statement stands for, or -1.
func argumentOf(token sqltext.Token, args []any) int {
	number, isParameter := strings.CutPrefix(token.Text, "$")
	if !isParameter || token.Kind != sqltext.Word {
		return -1
	}
	return parameter{name: number}.argument(args)
}

// textsOf returns a token's text, or for a parameter the strings that it stands for.
func textsOf(token sqltext.Token, args []any) []string {
	argument := argumentOf(token, args)
	if argument < 0 {
		return []string{token.Text}
	}
	switch value := args[argument].(type) {
	case string:
		return []string{value}
	case []string:
		return value
	}
	return nil
}
