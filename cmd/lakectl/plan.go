package main

import (
	"context"

	"github.com/lakectl/lakectl/pkg/ducklake"
)

func previewOrApply[Report any](ctx context.Context, plan ducklake.Plan[Report], dryRun bool) (*Report, error) {
	if dryRun {
		return plan.Preview(ctx)
	}
	return plan.Apply(ctx)
}
