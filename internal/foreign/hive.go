package foreign

import (
	"iter"
	"net/url"
	"strings"
	"unicode/utf8"
)

// FolderValues yields the keys and values of a file's key=value folders, from the top down. NULL is nil.
func FolderValues(file string) iter.Seq2[string, *string] {
	return func(yield func(string, *string) bool) {
		names := strings.Split(file, "/")
		for _, name := range names[:len(names)-1] {
			key, text, ok := strings.Cut(name, "=")
			if !ok || key == "" {
				continue
			}
			value := new(Unescape(text))
			if *value == "__HIVE_DEFAULT_PARTITION__" || *value == "NULL" { // the second is DuckDB's older spelling
				value = nil
			}
			if !yield(Unescape(key), value) {
				return
			}
		}
	}
}

// Unescape undoes the percent signs in a name, unless that gives no text.
func Unescape(text string) string {
	decoded, err := url.PathUnescape(text)
	if err != nil || strings.ContainsRune(decoded, 0) || !utf8.ValidString(decoded) {
		return text
	}
	return decoded
}
