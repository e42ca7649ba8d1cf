package cli

import (
	"fmt"
	"strings"
	"unicode"
)

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// Label keeps control characters out: the format has no escape for them that survives a terminal.
func Label(name, value string) string {
	return name + `="` + labelEscapes.Replace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, value)) + `"`
}

// Metrics is gauges in Prometheus's text format.
type Metrics struct {
	strings.Builder
	// Labels go on every sample.
	Labels []string
}

func (m *Metrics) Family(name, help string) {
	fmt.Fprintf(m, "# HELP lakectl_%s %s\n# TYPE lakectl_%[1]s gauge\n", name, help)
}

func (m *Metrics) Sample(name string, value any, labels ...string) {
	fmt.Fprintf(m, "lakectl_%s{%s} %v\n", name, strings.Join(append(m.Labels[:len(m.Labels):len(m.Labels)], labels...), ","), value)
}

func (m *Metrics) Gauge(name, help string, value any) {
	m.Family(name, help)
	m.Sample(name, value)
}
