package ducklake

import (
	"context"
	"errors"

	"github.com/lakectl/lakectl/internal/problem"
)

// The errors that callers of lakectl's packages can tell apart with [errors.Is]. One error may match several; [KindOf] picks one.
var (
	// ErrUsage means that the request itself is wrong, whatever the lake holds.
	ErrUsage = problem.ErrUsage
	// ErrNotFound means that a lake, table, snapshot or file does not exist.
	ErrNotFound = problem.ErrNotFound
	// ErrBusy means that another process holds what was needed. It may work later.
	ErrBusy = problem.ErrBusy
	// ErrConflict means that another commit changed what this one relied on. Plan again.
	ErrConflict = problem.ErrConflict
	// ErrInDoubt means that a write got no answer, and may have been done. Look at the lake before you repeat it.
	ErrInDoubt = problem.ErrInDoubt
	// ErrPartial means that some of the work failed and the rest was done.
	ErrPartial = problem.ErrPartial
	// ErrUnsound means that a check or a verification found a fault.
	ErrUnsound = problem.ErrUnsound
)

// Kind is the one class of an error that matters most to its caller.
type Kind string

// The kinds, in the order in which [KindOf] tries them.
const (
	KindNone     Kind = ""          // no error
	KindInDoubt  Kind = "in_doubt"  // [ErrInDoubt]
	KindPartial  Kind = "partial"   // [ErrPartial]
	KindUnsound  Kind = "unsound"   // [ErrUnsound]
	KindBusy     Kind = "busy"      // [ErrBusy]
	KindUsage    Kind = "usage"     // [ErrUsage]
	KindConflict Kind = "conflict"  // [ErrConflict]
	KindNotFound Kind = "not_found" // [ErrNotFound]
	KindCanceled Kind = "canceled"  // [context.Canceled] or [context.DeadlineExceeded]
	KindFailed   Kind = "failed"    // any other error, such as one in a statement's SQL
)

// KindOf gives every error one kind.
func KindOf(err error) Kind {
	switch {
	case err == nil:
		return KindNone
	case errors.Is(err, ErrInDoubt):
		return KindInDoubt
	case errors.Is(err, ErrPartial):
		return KindPartial
	case errors.Is(err, ErrUnsound):
		return KindUnsound
	case errors.Is(err, ErrBusy):
		return KindBusy
	case errors.Is(err, ErrUsage):
		return KindUsage
	case errors.Is(err, ErrConflict):
		return KindConflict
	case errors.Is(err, ErrNotFound):
		return KindNotFound
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return KindCanceled
	}
	return KindFailed
}

// Hint returns the next step that an error suggests to a person, or "". It is not part of the error's text.
func Hint(err error) string { return problem.HintOf(err) }
