package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/internal/usersql"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func newExecCommand(a *app) *cobra.Command {
	var file string
	var dryRun bool
	var options ducklake.ExecOptions
	cmd := &cobra.Command{
		Use:   "exec [SQL | -f FILE | -]",
		Short: "Run SQL that writes",
		Long: `Run SQL that writes, with an author and a message in the audit log.

Each statement is a snapshot of its own, unless it stands between BEGIN and
COMMIT. The script stops at the first failure, and exits 3 if earlier statements
were committed.

With --assert the script is one transaction. If an assertion returns rows, they
are shown, nothing is committed, and the exit code is 4.

--dry-run runs the script on a temporary copy of the catalog, and shows the rows
that each table would gain and lose. Both flags refuse a statement that cannot
be rolled back, such as COPY TO.`,
		Example: `  lakectl exec "UPDATE orders SET status = 'paid' WHERE id = 7" -m "Payment arrived"
  lakectl exec -f nightly.sql --single-transaction --author nightly-job
  lakectl exec "DELETE FROM orders WHERE total = 0" --dry-run
  lakectl exec -f nightly.sql --assert "FROM orders WHERE total < 0"`,
		Args: argsBetween(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := guard.CheckAssertions(options.Assertions); err != nil {
				return err
			}
			lake, sql, err := a.openForSQL(cmd, args, file, !dryRun)
			if err != nil {
				return err
			}
			options.Author = a.author()
			options.Progress = func(done, total int) {
				a.console.Progress(fmt.Sprintf("Statement %d of %d", done+1, total), 0, 0)
			}
			if dryRun {
				return dryRunExec(cmd, a, lake, sql, options)
			}
			result, err := lake.Exec(cmd.Context(), sql, options)
			if result == nil {
				return err
			}
			return a.report(cmd, result, err, func(t *ui.Text) { writeExec(t, result, err) })
		},
	}
	addSQLFile(cmd, &file)
	a.addCommitFlags(cmd, &options.Message)
	cmd.Flags().BoolVarP(&options.SingleTransaction, "single-transaction", "1", false, "commit all statements as one snapshot, or none")
	addDryRun(cmd, &dryRun)
	addAssert(cmd, &options.Assertions)
	return cmd
}

// openForSQL refuses a lake that takes no SQL before it waits for any. A catalog that only
// one process can open is the exception, since the command that gives the SQL may be using it.
func (a *app) openForSQL(cmd *cobra.Command, args []string, file string, writable bool) (lake *ducklake.Lake, sql string, err error) {
	read, err := a.sqlReader(cmd, args, file)
	if err != nil {
		return nil, "", err
	}
	location, options, err := a.LakeOptions()
	if err == nil && usersql.IsShared(location, options.MetadataSchema) {
		if lake, err = a.OpenToQuery(cmd, writable); err != nil {
			return nil, "", err
		}
		if err := usersql.CheckExec(lake); err != nil {
			return nil, "", err
		}
	}
	if sql, err = read(); err != nil || lake != nil {
		return lake, sql, err
	}
	lake, err = a.OpenToQuery(cmd, writable)
	return lake, sql, err
}

func writeExec(t *ui.Text, result *ducklake.ExecResult, failure error) {
	for _, s := range result.Statements {
		line := s.Kind
		if failure != nil {
			line = fmt.Sprintf("Line %d: %s", s.Line, s.Kind)
		}
		if s.Rows != nil {
			line += " " + ui.Plural(*s.Rows, "row")
		}
		if s.Snapshot != nil {
			line += fmt.Sprintf(" (snapshot %d)", *s.Snapshot)
		}
		t.Line("%s", line)
	}
	if len(result.Snapshots) == 0 && failure == nil {
		t.Line("No snapshot was made.")
	}
}
