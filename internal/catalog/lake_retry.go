package catalog

import (
	"context"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// RetryLakeWrite runs a whole transaction of the extension's again while it loses to other writers.
func (c *Catalog) RetryLakeWrite(ctx context.Context, attempt func() error) error {
	again := func(err error) bool { return lostRace(err) || engine.Says(err, "Exceeded the maximum retry count") }
	err := retry(ctx, writePatience, again, func() error {
		err := attempt()
		if again(err) {
			c.reap(ctx)
		}
		return err
	})
	switch {
	case isLocked(err):
		return c.errLocked(err)
	case again(err):
		return problem.New("other writers kept changing the lake for %s", writePatience).
			Hint("try again later").Kind(problem.ErrBusy).Because(err)
	}
	return err
}
