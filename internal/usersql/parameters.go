package usersql

import (
	"database/sql"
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

// bound is a statement whose parameters are scalars, numbered from $1 without a gap.
type bound struct {
	text   string
	values []any
	// used counts the caller's arguments that it has.
	used int
}

// bindParameters lets the guards know which value DuckDB will put where: the driver would fall back on positions for a name that it lacks.
func bindParameters(s sqltext.Statement, args []any) (bound, error) {
	var b bound
	bind := func(scalar any) string {
		b.values = append(b.values, scalar)
		return fmt.Sprint("$", len(b.values))
	}
	var numbered strings.Builder
	spelled := map[int]string{} // by argument
	copied := 0
	for _, p := range findParameters(s) {
		argument := p.argument(args)
		if argument < 0 {
			return b, problem.Usage("there is no argument for the parameter $%s", p.name).
				Hint("give one for each ? or $1, and an sql.Named for each $name")
		}
		if spelled[argument] == "" {
			text, err := engine.Argument(unnamed(args[argument]), bind)
			if err != nil {
				return b, problem.Usage("the argument for $%s cannot be used: %v", p.name, err).
					Hint("give a number, text, bytes or a time, or a slice or map of these").Because(err)
			}
			spelled[argument] = text
		}
		// The spaces keep it apart from a word beside it.
		fmt.Fprintf(&numbered, "%s %s ", s.Text[copied:p.start], spelled[argument])
		copied = p.end
	}
	b.text = numbered.String() + s.Text[copied:]
	b.used = len(spelled)
	return b, nil
}

func unnamed(arg any) any {
	if named, isNamed := arg.(sql.NamedArg); isNamed {
		return named.Value
	}
	return arg
}

// argumentOf returns the position of the value that a token of a bound statement stands for, or -1.
func argumentOf(token sqltext.Token, args []any) int {
	number, isParameter := strings.CutPrefix(token.Text, "$")
	if !isParameter || token.Kind != sqltext.Word {
		return -1
	}
	return parameter{name: number}.argument(args)
}

// textOf returns a token's text, or for a parameter the string that it stands for, if any.
func textOf(token sqltext.Token, args []any) string {
	argument := argumentOf(token, args)
	if argument < 0 {
		return token.Text
	}
	text, _ := args[argument].(string)
	return text
}
