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
