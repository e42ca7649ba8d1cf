package main

import (
	"fmt"
	"strings"
	"unicode"
)

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// label keeps control characters out: the format has no escape for them that survives a terminal.
func label(name, value string) string {
	return name + `="` + labelEscapes.Replace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, value)) + `"`
}

// metrics is gauges in Prometheus's text format.
type metrics struct {
	strings.Builder
	// labels go on every sample.
	labels []string
}

func (m *metrics) family(name, help string) {
	fmt.Fprintf(m, "# HELP lakectl_%s %s\n# TYPE lakectl_%[1]s gauge\n", name, help)
}

func (m *metrics) sample(name string, value any, labels ...string) {
	fmt.Fprintf(m, "lakectl_%s{%s} %v\n", name, strings.Join(append(m.labels[:len(m.labels):len(m.labels)], labels...), ","), value)
}

func (m *metrics) gauge(name, help string, value any) {
	m.family(name, help)
	m.sample(name, value)
}
