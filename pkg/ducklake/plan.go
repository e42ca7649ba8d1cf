package ducklake

import "context"

// Plan is work that has been checked, and not yet done. Each function of lakectl's packages
// whose name begins with Plan returns one. Its Report is plain data, which can be written as JSON.
type Plan[Report any] interface {
	// Preview changes nothing, and says what Apply would do.
	Preview(ctx context.Context) (*Report, error)
	// Apply does the work, and says what it did. It returns its report also with an error, since a part may have been done.
	// A plan is applied once: a second call gives [ErrUsage].
	Apply(ctx context.Context) (*Report, error)
}
