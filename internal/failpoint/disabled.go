//go:build !failpoints

package failpoint

import "context"

// Enabled says whether this build has failpoints.
const Enabled = false

// Reach does nothing.
func Reach(context.Context, Name) {}

// With returns ctx.
func With(ctx context.Context, _ Name, _ func()) context.Context { return ctx }
