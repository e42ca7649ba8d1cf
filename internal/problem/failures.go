package problem

import (
	"errors"
	"strings"
)

// Failures gathers what came of the tables of one run.
type Failures struct {
	tables int
	names  []string
	errs   []error
}

// Add counts a table, which has failed unless err is nil.
func (f *Failures) Add(table string, err error) {
	f.tables++
	if err != nil {
		f.names = append(f.names, table)
		f.errs = append(f.errs, err)
	}
}

// Err is nil if no table failed. It is [ErrUnsound] if any failure is, and else [ErrPartial] if other tables are fine.
func (f *Failures) Err() error {
	var kind error
	switch {
	case len(f.errs) == 0:
		return nil
	case errors.Is(errors.Join(f.errs...), ErrUnsound):
		kind = ErrUnsound
	case len(f.errs) < f.tables:
		kind = ErrPartial
	}
	if len(f.errs) == 1 {
		return New("%s: %v", f.names[0], f.errs[0]).Because(f.errs[0]).Kind(kind)
	}
	const mostNamed = 5
	names := strings.Join(f.names[:min(len(f.names), mostNamed)], ", ")
	if len(f.names) > mostNamed {
		names += ", ..."
	}
	return New("%d of %d tables failed: %s", len(f.errs), f.tables, names).Hint("the report gives the reason for each").Kind(kind)
}
