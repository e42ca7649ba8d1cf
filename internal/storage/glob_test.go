package storage

import (
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"**/x", "x", true},
		{"**/x", "a/b/x", true},
		{"*/x", "x", false},
		{"*", "a/b", false},
		{"a/**", "a", true},
		{"a/**/*.json.gz", "a/b/c.json.gz", true},
		{"a**", "a/b", false},
		{"part-?.[cp]sv", "part-1.csv", true},
		{"part-[^0-4]", "part-5", true},
		{"{id}/*", "{id}/f", true},
		{`\{id}/*`, "{id}/f", true},
		{"{a,b}/*", "a/f", false},
		{"[", "[", false},
	} {
		if got := Match(c.pattern, c.name); got != c.want {
			t.Errorf("Match(%q, %q) = %t", c.pattern, c.name, got)
		}
	}
}

func TestMatchDoesNotBacktrack(t *testing.T) {
	pattern, names := strings.Repeat("**/a/", 30), strings.Repeat("a/", 90)
	if Match(pattern+"b", names+"c") || !Match(pattern+"*.csv", names+"c.csv") {
		t.Error("a wrong answer")
	}
}
