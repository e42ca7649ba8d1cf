package sqltext

import (
	"slices"
	"strings"
	"testing"
)

func TestSplitIgnoresSemicolonsInQuotesAndComments(t *testing.T) {
	want := []string{
		`SELECT 'a;''b', "c;""d"`,
		`SELECT e'\';', $$;$$, $x$ $$; $x$, a$b$c`,
		"SELECT 1 /* ; /* ; */ ; */ + -- ;\n2",
		"SELECT 'open;",
	}
	var got []string
	var lines []int
	for _, s := range Split("\ufeff-- first;\n" + want[0] + ";;\n" + want[1] + " ; " + want[2] + "; -- ;\r\n" + want[3]) {
		got, lines = append(got, s.Text), append(lines, s.Line)
	}
	if !slices.Equal(got, want) || !slices.Equal(lines, []int{2, 3, 3, 5}) {
		t.Errorf("got %q on lines %v", got, lines)
	}
}

func TestVerbLooksPastWith(t *testing.T) {
	for sql, want := range map[string]string{
		"with a as (select 1), b as (from a) insert into t from b": "INSERT",
		"WITH a AS (SELECT 1) SELECT (1) update":                   "SELECT",
		"/* delete */ from t":                                      "FROM",
	} {
		got := Split(sql)[0].Verb()
		if got != want {
			t.Errorf("%s: %s", sql, got)
		}
	}
}

func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"e'\\", "$a$", "/*/", "'", "a;\"", "\xff;(", "EXPLAIN (ANALYZE) x", "PREPARE p AS x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		for _, s := range Split(script) {
			if s.Tokens[0].Start != 0 || s.Tokens[len(s.Tokens)-1].End != len(s.Text) {
				t.Errorf("the tokens of %q do not span it", s.Text)
			}
			if !strings.HasSuffix(s.Text, s.Inner().Text) {
				t.Errorf("%q does not end in %q", s.Text, s.Inner().Text)
			}
		}
	})
}

func TestStringsAndSpacesAreReadAsDuckDBDoes(t *testing.T) {
	s := Split("SELECT\u200b'a' -- c\n'b', e'\\x7b\\101\\n\\'', 'c' 'd'")[0]
	want := []string{"ab", "{A\n'", "c", "d"}
	if s.Verb() != "SELECT" || !slices.Equal(s.Strings(), want) {
		t.Errorf("got %s and %q", s.Verb(), s.Strings())
	}
}

func FuzzParseType(f *testing.F) {
	for _, seed := range []string{`STRUCT("a b" MAP(INT, TIME WITH TIME ZONE)[], c DECIMAL(9,2))`, "]", "MAP(", "STRUCT(,)"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, child := range ParseType(text).Children {
			if len(child.Text) >= len(text) || !strings.Contains(text, child.Text) {
				t.Errorf("%q is no part of %q", child.Text, text)
			}
		}
	})
}
