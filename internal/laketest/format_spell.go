package laketest

import (
	"math"
	"slices"
	"strings"
	"testing"
)

// Spell is a time for which a lake of plain DuckDB's has format 1.1, so that lakectl works on it as such.
type Spell struct {
	t         testing.TB
	firstFile int64
}

// BeginFormat11 is [ToFormat11] for a spell.
func BeginFormat11(t testing.TB, place Place) *Spell {
	t.Helper()
	ToFormat11(t, place)
	if !opensInPython(place) {
		return &Spell{t, math.MaxInt64}
	}
	return &Spell{t, Py(t, place).NextFile()}
}

// End gives the lake, which may have moved, format 1.0 again. That drops the counts and flags
// of the files written meanwhile, so they are first held against those files, where ducklakepy can reach them.
func (s *Spell) End(place Place) {
	s.t.Helper()
	if opensInPython(place) {
		if faults := Py(s.t, place).FileFaults(s.firstFile); len(faults) > 0 {
			s.t.Fatalf("the catalog is wrong about its files:\n%s", strings.Join(faults, "\n"))
		}
	}
	ToFormat10(s.t, place)
}

func opensInPython(place Place) bool {
	return slices.Contains(PyKinds, place.Kind) && !strings.Contains(place.DataPath, "://")
}
