package main

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"slices"

	"github.com/lakectl/lakectl/internal/laketest"
)

// In half of the histories the lake has format 1.1 whenever lakectl works on it. The plain DuckDB attaches only 1.0.

var lifeFormat = flag.String("format", "", "the format, 1.0 or 1.1, of every history of a lake's life")

// drawFormat draws even if the flag decides, so that a seed gives the same history on both formats.
func (l *life) drawFormat() string { return cmp.Or(*lifeFormat, oneOf(l, "1.0", "1.1")) }

// formatFor gives the lake its format for a command. Those that write through the extension refuse 1.1.
func (l *life) formatFor(command string) {
	switch {
	case l.format == "1.0" || slices.Contains([]string{"init", "exec", "load", "restore", "revert"}, command):
		l.toFormat10()
	case l.spell == nil:
		l.detach()
		l.spell = laketest.BeginFormat11(l.trial, l.place)
	}
}

func (l *life) toFormat10() {
	if l.spell != nil {
		l.spell.End(l.place)
	}
	l.spell = nil
}

// attachable gives a catalog file that lakectl has made, or a copy of it in format 1.0.
func (l *life) attachable(catalog string) string {
	if l.format == "1.0" {
		return catalog
	}
	content, err := os.ReadFile(catalog)
	l.must(err)
	place := laketest.Place{Kind: laketest.KindDuckDB, Catalog: l.path(filepath.Base(catalog))}
	l.must(os.WriteFile(place.Catalog, content, 0o600))
	laketest.ToFormat10(l.trial, place)
	return place.Catalog
}
