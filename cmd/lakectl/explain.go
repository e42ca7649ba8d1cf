package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/internal/usersql"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// explanation is the report of explain.
type explanation struct {
	Tables []explainedTable `json:"tables"`
}

type explainedTable struct {
	ducklake.TableRead
	// Commands follow the advice, in order. They lack its SQL where lakectl cannot write the lake.
	Commands []string `json:"commands"`
}

var actionCommands = map[ducklake.Action]string{
	ducklake.ActionCompact: "lakectl compact",
	ducklake.ActionRewrite: "lakectl compact --rewrite",
	ducklake.ActionCluster: "lakectl compact --cluster",
}

func newExplainCommand(a *app) *cobra.Command {
	var file string
	var ref refFlag
	cmd := &cobra.Command{
		Use:   "explain [SQL | -f FILE | -]",
		Short: "Show how much of each table a query reads, and what would help",
		Long: `Show how much of each table a query reads, and what would help.

The query is run, read-only, and its rows are discarded. The report has the
files that it opened and the bytes that it fetched, and the commands after
which it would read less.`,
		Example: `  lakectl explain "SELECT sum(total) FROM orders WHERE region = 'eu'"
  lakectl explain -f report.sql --json`,
		Args: argsBetween(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			sql, err := a.readSQL(cmd, args, file)
			if err != nil {
				return err
			}
			lake, at, err := a.openToQueryAt(cmd, ref)
			if err != nil {
				return err
			}
			a.console.Progress("Running the query", 0, 0)
			reads, err := lake.Explain(cmd.Context(), at, sql)
			if err != nil {
				return err
			}
			canExec := usersql.CheckExec(lake) == nil
			e := &explanation{Tables: make([]explainedTable, len(reads))}
			for i, read := range reads {
				e.Tables[i] = explainedTable{read, commandsFor(read.Advice, canExec)}
			}
			return a.report(cmd, e, nil, func(t *ui.Text) {
				if a.console.ForPerson() {
					drawReads(t, e.Tables)
				} else {
					listReads(t, e.Tables)
				}
				if a.console.Format == ui.Table {
					writeAdvice(t, e.Tables, canExec)
				}
			})
		},
	}
	addSQLFile(cmd, &file)
	a.addAt(cmd, &ref)
	return cmd
}

func commandsFor(advice ducklake.Advice, canExec bool) []string {
	commands := []string{}
	if advice.SQL != "" && canExec {
		commands = append(commands, "lakectl exec "+engine.ShellWord(advice.SQL))
	}
	if command := actionCommands[advice.Action]; command != "" {
		commands = append(commands, command+" --table "+engine.ShellWord(advice.Table))
	}
	return commands
}

func listReads(t *ui.Text, tables []explainedTable) {
	t.Table([]string{"table", "files_read", "files", "bytes_read", "size_bytes", "inlined_rows", "action"}, func(list *ui.Listing) {
		for _, r := range tables {
			list.Add(r.Table, r.FilesRead, r.Files, r.BytesRead, r.Bytes, r.InlinedRows, string(r.Advice.Action))
		}
	})
}

func drawReads(t *ui.Text, tables []explainedTable) {
	columns := []string{"table", "bytes read", "of", "files read", "of"}
	t.Table(append(columns, ""), func(list *ui.Listing) {
		list.Empty = "No table was scanned."
		for _, r := range tables {
			list.Add(r.Table, ui.Bytes(r.BytesRead), ui.Bytes(r.Bytes), ui.Count(r.FilesRead), ui.Count(r.Files),
				ui.Bar{Parts: []int64{r.FilesRead}, Of: r.Files, Track: true})
		}
	})
}

// filtersShown keeps a long list of values from filling the screen.
const filtersShown = 200

func writeAdvice(t *ui.Text, tables []explainedTable, canExec bool) {
	if len(tables) == 0 {
		t.Line("The query reads no table's files. The catalog alone can answer a count of all rows.")
	}
	for _, r := range tables {
		t.Heading("%s", r.Table)
		for _, filter := range r.Filters {
			if runes := []rune(filter); len(runes) > filtersShown {
				filter = string(runes[:filtersShown]) + "..."
			}
			t.Line("Filter: %s", filter)
		}
		if r.InlinedRows > 0 {
			t.Line("It also has %s in the catalog.", ui.Plural(r.InlinedRows, "inlined row"))
		}
		if r.Advice.Action == ducklake.ActionNone {
			t.Line("%s", r.Advice.Reason)
			continue
		}
		t.Bad("%s", r.Advice.Reason)
		if r.Advice.SQL != "" && !canExec {
			t.Line("Run this in a DuckDB that can write the lake, as `lakectl connect` shows:")
			t.Command(r.Advice.SQL + ";")
			t.Line("And then:")
		}
		for _, command := range r.Commands {
			t.Command(command)
		}
	}
}
