package cli

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/units"
)

// DurationFlag is a flag such as --retain 7d. Its Value is nil until it is given.
type DurationFlag struct{ Value *time.Duration }

func (f *DurationFlag) Set(text string) error {
	d, err := units.ParseDuration(text)
	f.Value = &d
	return err
}

func (f *DurationFlag) String() string {
	if f.Value == nil {
		return ""
	}
	return units.FormatDuration(*f.Value)
}

func (*DurationFlag) Type() string { return "duration" }

// SizeFlag is a flag such as --target-size 512MB, in bytes. It is 0 until it is given.
type SizeFlag int64

func (f *SizeFlag) Set(text string) error {
	size, err := units.ParseSize(text)
	*f = SizeFlag(size)
	return err
}

func (f *SizeFlag) String() string { return strconv.FormatInt(int64(*f), 10) }

func (*SizeFlag) Type() string { return "size" }

// AddDryRun gives a command --dry-run, which [App.Report] then reports.
func AddDryRun(cmd *cobra.Command, dryRun *bool) {
	cmd.Flags().BoolVar(dryRun, "dry-run", false, "show what would be done, and change nothing")
}

// Tense picks a report's verb.
func Tense(dryRun bool, would, did string) string {
	if dryRun {
		return would
	}
	return did
}

// CompleteFlag offers a fixed set of values.
func CompleteFlag(cmd *cobra.Command, name string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}
