package fleet

import (
	"errors"
	"strings"

	"go.temporal.io/sdk/temporal"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/secret"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// fault is an error as it passes through Temporal: masked, and without the chain of its causes.
type fault struct{ Kind, Message, Hint string }

// The kinds of fault. The first three have exit codes of their own.
const (
	kindPartial   = "partial"
	kindBusy      = "busy"
	kindRefused   = "refused"
	kindFailed    = "failed"
	kindCancelled = "cancelled"
)

var kinds = []struct {
	name string
	err  error
}{{kindPartial, problem.ErrPartial}, {kindBusy, problem.ErrBusy}, {kindRefused, problem.ErrUsage}}

func faultOf(err error) *fault {
	if err == nil {
		return nil
	}
	f := &fault{Kind: kindFailed, Message: forHistory(err.Error()), Hint: forHistory(problem.HintOf(err))}
	for _, kind := range kinds {
		if errors.Is(err, kind.err) {
			f.Kind = kind.name
			break
		}
	}
	return f
}

func (f *fault) err() error {
	if f == nil {
		return nil
	}
	err := problem.New("%s", f.Message).Hint("%s", f.Hint)
	for _, kind := range kinds {
		if kind.name == f.Kind {
			return err.Kind(kind.err)
		}
	}
	return err
}

// outcome is how a checkpoint or a part of it has ended. Either field may be nil.
type outcome struct {
	Report *maintenance.Report
	Fault  *fault
}

// failure is the outcome as the error of an activity or a workflow.
func (o outcome) failure() error {
	return temporal.NewApplicationError(o.Fault.Message, o.Fault.Kind, o)
}

// outcomeOf finds what a failed activity or workflow has told, or else puts Temporal's error in words.
func outcomeOf(err error) (o outcome) {
	if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok {
		_ = cancelled.Details(&o) // An activity's has none.
		o.Fault = &fault{kindCancelled, "the checkpoint was cancelled in Temporal", "what it has committed stays"}
		return o
	}
	if _, ok := errors.AsType[*temporal.TerminatedError](err); ok {
		return outcome{Fault: faultOf(problem.New("the checkpoint was terminated in Temporal").Hint("what it has committed stays"))}
	}
	if _, ok := errors.AsType[*temporal.TimeoutError](err); ok {
		const hint = "see whether they run out of memory, or lose their connection to Temporal"
		return outcome{Fault: faultOf(problem.New("the workers that took it went silent").Hint(hint))}
	}
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok && failed.Details(&o) == nil && o.Fault != nil {
		return o
	}
	return outcome{Fault: faultOf(err)}
}

// forHistory masks a text, and keeps it short.
func forHistory(text string) string {
	const longest = 1000
	text = secret.Mask(text)
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}

// mask prepares a report for the history.
func mask(report *maintenance.Report) {
	all := func(texts []string) {
		for i, text := range texts {
			texts[i] = forHistory(text)
		}
	}
	trim(report)
	all(report.Notes)
	for i := range report.Failures {
		failure := &report.Failures[i]
		failure.Error, failure.Hint = forHistory(failure.Error), forHistory(failure.Hint)
	}
	for _, section := range sectionsOf(report) {
		for _, table := range section.Tables {
			all(table.Reasons)
		}
	}
	if report.Cleanup != nil {
		all(report.Cleanup.Unknown)
	}
}
