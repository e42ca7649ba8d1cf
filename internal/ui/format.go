package ui

import (
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/problem"
)

// Format is a way to write results.
type Format string

// The values of --format.
const (
	Table     Format = "table"
	CSV       Format = "csv"
	TSV       Format = "tsv"
	JSON      Format = "json"
	JSONLines Format = "jsonl"
	Markdown  Format = "markdown"
	// Workbook is only for a query's rows, which package workbook writes.
	Workbook Format = "xlsx"
)

// Formats names the formats that every command accepts.
func Formats() []string {
	return []string{string(Table), string(CSV), string(TSV), string(JSON), string(JSONLines), string(Markdown)}
}

// ParseFormat reads one of [Formats], or one of the extra names that a command handles itself.
func ParseFormat(name string, extra ...string) (Format, error) {
	known := append(Formats(), extra...)
	if lower := strings.ToLower(name); slices.Contains(known, lower) {
		return Format(lower), nil
	}
	if strings.EqualFold(name, string(Workbook)) {
		return "", problem.Usage("only `lakectl query` writes a workbook").Hint("use one of %s", strings.Join(known, ", "))
	}
	return "", problem.Usage("%q is not an output format", name).Hint("use one of %s", strings.Join(known, ", "))
}

// IsJSON reports whether f is JSON or JSON Lines.
func (f Format) IsJSON() bool { return f == JSON || f == JSONLines }
