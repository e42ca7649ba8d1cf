package main

import (
	"strings"

	"github.com/lakectl/lakectl/internal/ui"
)

// headers gives the names of a report's columns as they are for a script, and in plain words for a person.
func headers(console *ui.Console, names ...string) []string {
	if !console.ForPerson() {
		return names
	}
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = strings.ReplaceAll(strings.TrimSuffix(name, "_id"), "_", " ")
	}
	return words
}
