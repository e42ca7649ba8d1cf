package storage

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// literalBraces keeps a brace a part of a name, where doublestar would begin a list of alternatives.
var literalBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `{`, `\{`)

// Match reports whether a relative path matches a glob in which ** stands for any number of names. A malformed glob matches nothing.
func Match(pattern, relative string) bool {
	return doublestar.MatchUnvalidated(literalBraces.Replace(pattern), relative)
}
