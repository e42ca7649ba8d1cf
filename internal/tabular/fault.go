package tabular

import (
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
)

// Fault is why a row cannot be loaded, and what to do about it.
type Fault struct{ Reason, Hint string }

// In SQL a row's faults are one text, which these characters divide.
const hintSeparator, faultSeparator = "\x1f", "\x1e"

func (f Fault) encoded() string { return f.Reason + hintSeparator + f.Hint }

func (s *source) faultAt(line int, f Fault) error {
	return s.problemAt(line, "%s", f.Reason).Hint("%s", f.Hint)
}

// SQL spells the fault.
func (f Fault) SQL() string { return engine.Literal(f.encoded()) }

// About is SQL for the fault, with a value in front of its reason.
func (f Fault) About(value string) string {
	text := value + "::VARCHAR"
	excerpt := fmt.Sprintf("if(length(%s) > %d, left(%[1]s, %[2]d) || '…', %[1]s)", text, excerptLength)
	return "(to_json(" + excerpt + ")::VARCHAR || ' ' || " + f.SQL() + ")"
}

// JoinFaults is SQL for all of several faults, each of which may be NULL.
func JoinFaults(faults ...string) string {
	return "nullif(concat_ws(" + engine.Literal(faultSeparator) + ", " + strings.Join(faults, ", ") + "), '')"
}

// ParseFaults gives all of a row's reasons, and the hint of the first.
func ParseFaults(encoded string) (joined Fault) {
	var reasons []string
	for fault := range strings.SplitSeq(encoded, faultSeparator) {
		reason, hint, _ := strings.Cut(fault, hintSeparator)
		if reasons == nil {
			joined.Hint = hint
		}
		reasons = append(reasons, reason)
	}
	joined.Reason = strings.Join(reasons, "; ")
	return joined
}

const excerptLength = 60

// Excerpt quotes a value for a message.
func Excerpt(text string) string {
	if runes := []rune(text); len(runes) > excerptLength {
		text = string(runes[:excerptLength]) + "…"
	}
	return fmt.Sprintf("%q", text)
}
