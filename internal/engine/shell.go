package engine

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w/.:@+-]+$`)

// ShellWord quotes text for a POSIX shell, as lightly as it can.
func ShellWord(text string) string {
	switch {
	case plainWord.MatchString(text):
		return text
	case !strings.ContainsAny(text, "\"$`\\!"):
		return `"` + text + `"`
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
