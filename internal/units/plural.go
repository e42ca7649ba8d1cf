package units

import "github.com/dustin/go-humanize"

// Plural counts a noun: "1 file", "1,200 files".
func Plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}
