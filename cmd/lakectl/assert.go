package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/secret"
	"github.com/lakectl/lakectl/internal/ui"
)

// addAssert gives a command --assert. [app.report] shows the rows of those that fail.
func addAssert(cmd *cobra.Command, queries *[]string) {
	cmd.Flags().StringArrayVar(queries, "assert", nil, "commit only if this `SQL` query returns no row after the change; repeats")
}

// assertionFields is what failed assertions add to a JSON report, or nil.
func assertionFields(failed []guard.FailedAssertion) any {
	if len(failed) == 0 {
		return nil
	}
	var entries []any
	for _, f := range failed {
		values := []any{secret.Mask(f.Query), sampleObjects(f.Sample), f.More}
		entries = append(entries, ui.Object([]string{"query", "rows", "more_rows"}, values))
	}
	return ui.Object([]string{"failed_assertions"}, []any{entries})
}

func writeAssertions(t *ui.Text, failed []guard.FailedAssertion) {
	for _, f := range failed {
		t.Heading("Assertion failed: %s", secret.Mask(f.Query))
		writeSample(t, f.Sample)
		if f.More {
			t.Line("These are its first %d rows. It returns more.", len(f.Rows))
		}
	}
}
