// Package failure is the one classifier of errors, and the one loop that tries
// again. Only a definite answer gets a class: all else is [Unknown], which must
// stop the work. Whatever has to be told from an error's text is told here.
package failure

// Class is what may be concluded from an error.
type Class int

// The classes. Only NotFound and Damaged say anything about a file.
const (
	// Unknown allows no conclusion.
	Unknown Class = iota
	// NotFound means that the store or database said that there is no such file or table.
	NotFound
	// Conflict means that another writer was first. Nothing was committed, and a new attempt may win.
	Conflict
	// Transient may pass by itself. A write that failed so may have been done all the same.
	Transient
	// Denied means that credentials or permissions were refused.
	Denied
	// Damaged means that a file's bytes were read, and are not valid.
	Damaged
)

func (c Class) String() string {
	return [...]string{"unknown", "not found", "conflict", "transient", "denied", "damaged"}[c]
}

// Reason is finer than a [Class], for a caller that words a hint or picks how long to wait.
type Reason int

// The reasons.
const (
	Unrecognised   Reason = iota
	NoFile                // the store has no such file
	NoTable               // the database has no such table or schema
	NoDatabase            // the server has no such database
	Exists                // a table of that name is there already
	LostRace              // another transaction or conditional write was first
	Locked                // another client held a lock for longer than this one waits
	Throttled             // the store asks for fewer requests
	Unavailable           // the other side cannot be reached, broke off, or failed within
	SessionEnded          // the server has ended the connection, and rolled its transaction back
	NoPermission          // the client is known, and may not do this
	BadCredentials        // the client is not let in
	BadBytes              // a file is not valid
	BadDatabase           // a DuckDB or SQLite file is not valid; it has no class, or a data file would get the blame
	NoTLS                 // no encrypted connection came about
	NewerStorage          // a newer DuckDB wrote the database file
	NewerType             // the database file has a type, or a nested schema, that only a newer DuckDB knows
	Unsupported           // the store does not have this operation
)

var classes = map[Reason]Class{
	NoFile: NotFound, NoTable: NotFound,
	LostRace: Conflict, Locked: Conflict,
	Throttled: Transient, Unavailable: Transient, SessionEnded: Transient,
	NoPermission: Denied, BadCredentials: Denied,
	BadBytes: Damaged,
}

// Of classes an error. It is [Unknown] for nil.
func Of(err error) Class { return classes[Why(err)] }

// Why goes by the outermost error of the chain that it recognises. Joined errors must all agree.
func Why(err error) Reason {
	if m, ok := err.(*classified); ok { //nolint:errorlint // this is the walk along the chain
		return m.reason
	}
	if reason := ofOne(err); reason != Unrecognised {
		return reason
	}
	switch wrapper := err.(type) { //nolint:errorlint // as above
	case interface{ Unwrap() error }:
		return Why(wrapper.Unwrap())
	case interface{ Unwrap() []error }:
		return ofAll(wrapper.Unwrap())
	}
	return Unrecognised
}

func ofAll(errs []error) Reason {
	agreed := Unrecognised
	for i, err := range errs {
		reason := Why(err)
		if i > 0 && reason != agreed {
			return Unrecognised
		}
		agreed = reason
	}
	return agreed
}

// WithReason gives a reason to an error of lakectl's own, whatever it wraps.
func WithReason(reason Reason, err error) error { return &classified{err, reason} }

type classified struct {
	error
	reason Reason
}

func (m *classified) Unwrap() error { return m.error }
