package main

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/units"
)

// durationFlag is a flag such as --retain 7d. Its value is nil until it is given.
type durationFlag struct{ value *time.Duration }

func (f *durationFlag) Set(text string) error {
	d, err := units.ParseDuration(text)
	f.value = &d
	return err
}

func (f *durationFlag) String() string {
	if f.value == nil {
		return ""
	}
	return units.FormatDuration(*f.value)
}

func (*durationFlag) Type() string { return "duration" }

// sizeFlag is a flag such as --target-size 512MB, in bytes. It is 0 until it is given.
type sizeFlag int64

func (f *sizeFlag) Set(text string) error {
	size, err := units.ParseSize(text)
	*f = sizeFlag(size)
	return err
}

func (f *sizeFlag) String() string { return strconv.FormatInt(int64(*f), 10) }

func (*sizeFlag) Type() string { return "size" }

// addDryRun gives a command --dry-run, which [app.report] then reports.
func addDryRun(cmd *cobra.Command, dryRun *bool) {
	cmd.Flags().BoolVar(dryRun, "dry-run", false, "show what would be done, and change nothing")
}

// tense picks a report's verb.
func tense(dryRun bool, would, did string) string {
	if dryRun {
		return would
	}
	return did
}
