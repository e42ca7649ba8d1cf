// Package problem is the shape of every error that a user can act on: one
// sentence for the cause, one for the next step, and a kind that callers test
// with [errors.Is].
package problem

import (
	"errors"
	"fmt"
)

// The kinds of problem that callers tell apart. An error of no kind is a plain failure.
var (
	// ErrUsage means that the request itself is wrong, whatever the lake holds.
	ErrUsage = errors.New("wrong usage")
	// ErrNotFound means that a lake, table, snapshot or file does not exist.
	ErrNotFound = errors.New("not found")
	// ErrBusy means that another process holds what was needed.
	ErrBusy = errors.New("busy")
	// ErrConflict means that another commit changed what this one relied on.
	ErrConflict = errors.New("conflict")
	// ErrInDoubt means that a write got no answer, and may have been done.
	ErrInDoubt = errors.New("outcome unknown")
	// ErrPartial means that some of the work failed and the rest was done.
	ErrPartial = errors.New("partly done")
	// ErrUnsound means that a check or a verification found a fault.
	ErrUnsound = errors.New("unsound")
)

// Error is a failure told in the user's terms.
type Error struct {
	message string
	hint    string
	kind    error
	cause   error
}

// New states a cause as one sentence, in lower case and without a full stop.
func New(format string, args ...any) *Error {
	return &Error{message: fmt.Sprintf(format, args...)}
}

// Usage is [New] for a problem of kind [ErrUsage].
func Usage(format string, args ...any) *Error { return New(format, args...).Kind(ErrUsage) }

// Hint adds the next step to take.
func (e *Error) Hint(format string, args ...any) *Error {
	e.hint = fmt.Sprintf(format, args...)
	return e
}

// Kind classes the problem as one of this package's sentinels.
func (e *Error) Kind(kind error) *Error {
	e.kind = kind
	return e
}

// Because keeps the underlying error for [errors.Is] without showing its text. A problem goes without one only where
// a caller would conclude wrongly from it: that a lake's file is gone when a configuration file is, or that a commit in doubt has failed.
func (e *Error) Because(cause error) *Error {
	e.cause = cause
	return e
}

func (e *Error) Error() string { return e.message }

// Is matches the problem's kind.
func (e *Error) Is(target error) bool { return e.kind != nil && e.kind == target }

func (e *Error) Unwrap() error { return e.cause }

// HintOf returns the outermost next step in err's chain, or "".
func HintOf(err error) string {
	for {
		p, ok := errors.AsType[*Error](err)
		if !ok {
			return ""
		}
		if p.hint != "" {
			return p.hint
		}
		err = p.cause
	}
}
