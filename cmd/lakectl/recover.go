package main

import (
	"cmp"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

type recoverResult struct {
	*lifecycle.Recovery
	// Check is nil in a dry run, and if the check could not be made.
	Check *check.Report `json:"check"`
	// LoadScript is the file that has the recovery's SQL.
	LoadScript *string    `json:"load_script"`
	NextSteps  []nextStep `json:"next_steps"`
}

func newRecoverCommand(a *app) *cobra.Command {
	var options lifecycle.RecoverOptions
	var at string
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "recover DEST --to LOCATION",
		Short: "Make a working catalog from the newest backup",
		Long: `Make a working catalog from the newest backup in DEST, and check it. DEST may also
be one backup's file. Nothing is overwritten. A damaged backup is named, and the
one before it is taken.

Data files that were written after the backup may be the only copy of newer rows.
They are listed and held from cleanup, and the SQL that loads their rows is
written to a file in the working directory. Commits that the catalog had
inlined cannot come back, nor can the newer files of an encrypted lake.

The new catalog owns the data path if the old one is seen to be gone, or with
--take-over. The exit code is 4 if the check finds a problem.`,
		Example: `  lakectl recover backups/ --to recovered.ducklake --dry-run
  lakectl recover backups/ --to postgres://etl@db/lake --at "2026-03-14 09:00" --dry-run
  lakectl recover backups/ --to recovered.ducklake`,
		Args: argsBetween(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if cmd.Flags().Changed("at") {
				moment, err := units.ParseTime(at, time.Now())
				if err != nil {
					return err
				}
				options.At = &moment
			}
			if _, options.Options, err = a.LakeOptions(); err != nil {
				return err
			}
			options.Destination = args[0]
			return runRecover(a, cmd, options, dryRun)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Target.To, "to", "", "the `LOCATION` of the new catalog, which must hold no lake")
	flags.StringVar(&options.Target.MetadataSchema, "to-metadata-schema", "", "the `SCHEMA` there that is to hold it")
	flags.StringVar(&at, "at", "", "take the newest backup up to this `TIME`, such as \"2026-03-14 09:00\" or 2h")
	flags.StringVar(&options.LakeID, "lake-id", "", "the lake's `ID`, if DEST has the backups of several")
	flags.BoolVar(&options.TakeOver, "take-over", false, "own the data path, since no other catalog uses it any more")
	_ = cmd.MarkFlagRequired("to")
	addDryRun(cmd, &dryRun)
	return cmd
}

func runRecover(a *app, cmd *cobra.Command, options lifecycle.RecoverOptions, dryRun bool) error {
	a.console.Progress("Reading the backup and the data path", 0, 0)
	recovery, err := lifecycle.PlanRecovery(cmd.Context(), options)
	if err != nil {
		return err
	}
	defer recovery.Close()
	for _, skipped := range recovery.Skipped {
		a.console.Warn("passed over the damaged backup %s, since %s", skipped.Path, skipped.Reason)
	}
	if recovery.Failure != "" {
		a.console.Warn("some newer files could not be examined, so their rows are left out of the SQL: %s", recovery.Failure)
	}
	result := &recoverResult{Recovery: recovery, NextSteps: []nextStep{}}
	if !dryRun {
		a.console.Progress("Copying and verifying the catalog", 0, 0)
		err = recovery.Apply(cmd.Context())
		if !recovery.Recovered {
			return err
		}
		result.saveScript(a)
		result.addNextSteps(options.Target.MetadataSchema)
		if result.LoadScript != nil && options.At != nil {
			a.console.Warn("%s loads all rows after that time, and so perhaps the fault that you are going back from", *result.LoadScript)
		} else if result.LoadScript != nil && a.console.Quiet {
			a.console.Warn("rows that are newer than the backup wait to be loaded by %s", *result.LoadScript)
		}
		err = cmp.Or(err, result.check(a, cmd, options))
	}
	return a.report(cmd, result, err, func(t *ui.Text) { result.write(t, a.console.ForPerson(), dryRun) })
}

func (r *recoverResult) check(a *app, cmd *cobra.Command, options lifecycle.RecoverOptions) error {
	options.MetadataSchema = options.Target.MetadataSchema
	lake, err := ducklake.Open(cmd.Context(), options.Target.To, options.Options)
	if err == nil {
		a.OnClose(lake.Close)
		r.Check, err = check.Run(cmd.Context(), lake, check.Options{Progress: a.console.Progress})
	}
	if err != nil {
		return problem.New("the catalog was recovered, but could not be checked: %v", err).
			Hint("run `lakectl check` on it").Kind(problem.ErrPartial)
	}
	return r.Check.Err()
}

// saveScript leaves the SQL to the report if it cannot be saved. It may name more files than a command line takes.
func (r *recoverResult) saveScript(a *app) {
	if r.SQL == "" || r.HoldID == nil {
		return
	}
	name := "newer-rows-" + *r.HoldID + ".sql"
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err == nil {
		_, err = file.WriteString(r.SQL)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		a.console.Warn("the SQL that loads the newer rows could not be saved, so it is in the report: %v", err)
		return
	}
	r.LoadScript = &name
}

func (r *recoverResult) addNextSteps(schema string) {
	lake := " -c " + engine.ShellWord(portable(r.Catalog))
	if schema != "" {
		lake += " --metadata-schema " + engine.ShellWord(schema)
	}
	add := func(reason, command string) { r.NextSteps = append(r.NextSteps, nextStep{reason, command}) }
	switch {
	case r.LoadScript != nil && r.Loadable:
		add("Load the newer rows, once. Leave this out if their writers will send them again:",
			"lakectl exec"+lake+" -f "+*r.LoadScript)
	case r.LoadScript != nil:
		add("Load the newer rows, once, in a DuckDB that writes this format and has the lake attached as lake:", ".read "+*r.LoadScript)
	}
	if r.HoldID != nil {
		add("When nothing in the newer files is needed any more, let cleanup have them:", "lakectl holds release "+*r.HoldID+lake)
	}
	if !*r.OwnsData {
		add("Another catalog may still use the data path, so this one deletes nothing. Once none does:", "lakectl cleanup --take-over"+lake)
	}
}
