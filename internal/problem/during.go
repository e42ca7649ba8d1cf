package problem

import (
	"context"
	"errors"
	"fmt"
)

// During says what was being done when err came about. It leaves nil as it is, and
// an error that is in the user's terms already, or that only tells of an interruption.
func During(doing string, err error) error {
	_, explained := errors.AsType[*Error](err)
	if err == nil || explained || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("%s: %w", doing, err)
}
