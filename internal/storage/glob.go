package storage

import (
	"path"
	"strings"
)

// Match reports whether a relative path matches a glob in which ** stands for any number of names.
func Match(pattern, relative string) bool {
	return matchNames(strings.Split(pattern, "/"), strings.Split(relative, "/"))
}

func matchNames(pattern, names []string) bool {
	switch {
	case len(pattern) == 0:
		return len(names) == 0
	case pattern[0] == "**":
		return matchNames(pattern[1:], names) || len(names) > 0 && matchNames(pattern, names[1:])
	case len(names) == 0:
		return false
	}
	matched, _ := path.Match(pattern[0], names[0]) // a malformed pattern matches nothing
	return matched && matchNames(pattern[1:], names[1:])
}
