package problem

import "strings"

// Nearest returns the candidate that name is most likely a misspelling of, or
// "" when none is close. Case is ignored.
func Nearest(name string, candidates []string) string {
	typed := []rune(strings.ToLower(name))
	best, bestDistance := "", max(2, len(typed)/3)+1
	for _, candidate := range candidates {
		d := editDistance(typed, []rune(strings.ToLower(candidate)))
		if d < bestDistance && d < len(typed) {
			best, bestDistance = candidate, d
		}
	}
	return best
}

// Suggest replaces the hint with the candidate that name is a misspelling of, if there is one.
func (e *Error) Suggest(name string, candidates []string) *Error {
	if nearest := Nearest(name, candidates); nearest != "" && nearest != name {
		return e.Hint("did you mean %s?", nearest)
	}
	return e
}

func editDistance(a, b []rune) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			replace := diagonal
			if a[i] != b[j] {
				replace++
			}
			diagonal = row[j+1]
			row[j+1] = min(replace, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
