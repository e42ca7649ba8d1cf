package tabular

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/width"
)

// These patterns are the ways in which people write numbers, dates and times. Go and DuckDB both read them as RE2 does.

const space = `[\s\v\pZ\x{85}]`

func oneOf(patterns ...string) string { return `(?:` + strings.Join(patterns, `|`) + `)` }

// amountPattern matches a number with the given separators, perhaps with a currency sign or an accounting minus.
func amountPattern(decimal, thousands string) string {
	fraction := decimal + `\d+`
	groupedBy := func(separator string) string { return `[1-9]\d{0,2}(?:` + separator + `\d{3})+` }
	number := oneOf(
		oneOf(`\d+(?:`+fraction+`)?`, fraction)+`(?:[eE][+-]?0?[0-3]?\d?\d)?`,
		oneOf(groupedBy(thousands), groupedBy(`\x{a0}`), groupedBy(`\x{202f}`), groupedBy(`'`), groupedBy(`’`))+`(?:`+fraction+`)?`,
		groupedBy(` `)+fraction, // Without a fraction, 555 123 456 is more likely a telephone's.
	)
	signed := func(amount string) string { return oneOf(`[-−]?`+amount, `\(`+amount+`\)`, amount+`-`) }
	before, after := `\p{Sc}`+space+`*`, space+`*\p{Sc}`
	return oneOf(`\+`+number, `[-+−]?`+specialNumber,
		signed(oneOf(number, before+number, number+after)), before+signed(number), signed(number)+after)
}

const specialNumber = `(?i:nan|inf|infinity)`

var (
	pointAmount = amountPattern(`\.`, `,`)
	commaAmount = amountPattern(`,`, `\.`)
)

// monthNames matches each by its first three letters or more.
func monthNames() string {
	var names []string
	for month := time.January; month <= time.December; month++ {
		for name := month.String(); len(name) >= 3; name = name[:len(name)-1] {
			names = append(names, name)
		}
	}
	return `(?i:` + strings.Join(names, `|`) + `)`
}

// dayPattern matches a date. It takes a year of two digits only if asked to.
func dayPattern(shortYears bool) string {
	const ordinal = `st|nd|rd|th`
	year := `\d{4}`
	if shortYears {
		year = `\d\d(?:\d\d)?`
	}
	patterns := []string{
		`\d\d?(?:` + ordinal + `|\.)?[ /-]?` + monthNames() + `\.?,?[ /-]?` + year,
		monthNames() + `\.? \d\d?(?:` + ordinal + `)?,? \d{4}`,
	}
	for _, separator := range []string{`-`, `/`, `\.`} {
		patterns = append(patterns, strings.Join([]string{`\d\d?`, `\d\d?`, year}, separator))
		patterns = append(patterns, strings.Join([]string{year, `\d\d?`, `\d\d?`}, separator))
	}
	return oneOf(patterns...)
}

const (
	sixty   = `:[0-5]\d`
	seconds = sixty + `(?:\.\d{0,9}0*)?`
	zone    = `(?i:Z|UTC|GMT|[+-](?:0\d|1[0-4])(?::?[0-5]\d)?)`
)

// clockPattern matches a time of day, in which the given pattern follows the minutes.
func clockPattern(rest string) string {
	return oneOf(`(?:[01]?\d|2[0-3])`+sixty+rest, `(?:0?[1-9]|1[0-2])`+sixty+rest+space+`*(?i:[AP]M)`)
}

var (
	anyClock = clockPattern(`(?:` + seconds + `)?`)
	// sureClock has seconds, since 12:30 alone could be a score or a duration.
	sureClock = clockPattern(seconds)
)

func datePattern(shortYears bool) string {
	return dayPattern(shortYears) + `(?:[T, ]+` + anyClock + `(?:` + space + `*` + zone + `)?)?`
}

const (
	booleanPattern = `(?i:true|false)`
	// serialPattern takes only five digits, from 1927 to 2091, so that neither a year nor 20260314 passes for a number of days.
	serialPattern  = `[1-6]\d{4}(?:[.,]\d+)?`
	addressPattern = `(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.|$)){4}`
)

// matcher compiles its patterns when it is first used, as most commands never do.
func matcher(patterns func() string) func(string) bool {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^` + patterns() + `$`) })
	return func(text string) bool {
		const longest = 1000
		text = strings.TrimSpace(text)
		return len(text) <= longest && compiled().MatchString(width.Fold.String(text))
	}
}

var (
	spellsNumberOrDate = matcher(func() string { return oneOf(pointAmount, commaAmount, datePattern(false)) })
	maySpellValue      = matcher(func() string { return oneOf(pointAmount, commaAmount, datePattern(true), sureClock, booleanPattern) })
)
