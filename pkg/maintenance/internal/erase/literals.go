package erase

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/sqltext"
)

// Literals are the strings and the numbers in a condition, which no record of the erasure may have.
type Literals struct {
	// Texts are long enough that they would not stand somewhere by chance.
	Texts []string
	// words are the others, which count only on their own.
	words []string
}

// LiteralsOf finds them.
func LiteralsOf(condition string) (l Literals) {
	const shortestText = 4
	for _, token := range sqltext.Scan(condition) {
		isNumber := token.Kind == sqltext.Word && strings.Trim(token.Text, "0123456789") == ""
		if token.Kind != sqltext.String && !isNumber {
			continue
		}
		for part := range strings.SplitSeq(token.Text, "%") { // A pattern's parts stand apart in what it matches.
			switch part = strings.TrimSpace(part); {
			case len(part) >= shortestText && !isNumber:
				l.Texts = append(l.Texts, part)
			case part != "":
				l.words = append(l.words, part)
			}
		}
	}
	return l
}

func (l Literals) pattern() *regexp.Regexp {
	alternatives := []string{`[^\s\S]`} // matches nothing
	for _, text := range l.Texts {
		alternatives = append(alternatives, regexp.QuoteMeta(strings.ToValidUTF8(text, "?")))
	}
	for _, word := range l.words {
		alternatives = append(alternatives, `\b`+regexp.QuoteMeta(strings.ToValidUTF8(word, "?"))+`\b`)
	}
	slices.SortStableFunc(alternatives, func(a, b string) int { return len(b) - len(a) })
	return regexp.MustCompile("(?i)" + strings.Join(alternatives, "|"))
}

// In reports whether a text has one of them.
func (l Literals) In(text string) bool { return l.pattern().MatchString(text) }

// TextsIn leaves the short ones out, for a text that is not written for the occasion.
func (l Literals) TextsIn(text string) bool { return Literals{Texts: l.Texts}.In(text) }

var partitionValue = regexp.MustCompile(`=[^/]*/`)

// Mask takes them out of a path, and also the values in the names of its partitions' folders.
func (l Literals) Mask(path string) string {
	return Literals{Texts: l.Texts}.pattern().ReplaceAllString(partitionValue.ReplaceAllString(path, "=*/"), "*")
}
