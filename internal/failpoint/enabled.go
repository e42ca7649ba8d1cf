//go:build failpoints

package failpoint

import "context"

// Enabled says whether this build has failpoints.
const Enabled = true

// Reach runs what a test has set for the failpoint, and waits for it.
func Reach(ctx context.Context, name Name) {
	if act, ok := ctx.Value(name).(func()); ok {
		act()
	}
}

// With has act called each time that work under the returned context reaches the failpoint, perhaps from several goroutines.
func With(ctx context.Context, name Name, act func()) context.Context {
	return context.WithValue(ctx, name, act)
}
