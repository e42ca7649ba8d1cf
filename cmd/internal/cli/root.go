package cli

import (
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/config"
	"github.com/lakectl/lakectl/internal/ui"
)

// Complete gives a program's root command, which has all its subcommands, the global flags, the help and the handling of wrong usage.
func (a *App) Complete(root *cobra.Command, help *cobra.Command) {
	root.PersistentPreRunE = a.start
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(explainFlag)
	addGlobalFlags(root, &a.Flags)
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { cmd.Print(HelpText(cmd, a.Console.Width())) })
	root.SetHelpCommand(help)
	refuseUnknownCommands(root)
}

func init() { cobra.EnableCommandSorting = false }

func addGlobalFlags(root *cobra.Command, g *GlobalFlags) {
	flags := root.PersistentFlags()
	flags.StringVarP(&g.Catalog, "catalog", "c", "", "the `LOCATION` of the lake's catalog: a file, sqlite:PATH, postgres://...")
	flags.StringVar(&g.Lake, "lake", "", "use the lake called `NAME` in lakectl.toml")
	flags.StringVar(&g.File, "config", "", "read this `FILE` instead of the nearest lakectl.toml")
	flags.StringVar(&g.MetadataSchema, "metadata-schema", "", "the `SCHEMA` of the catalog database that holds the lake")
	flags.StringVar(&g.MemoryLimit, "memory-limit", "", "the memory limit, a `SIZE` such as 4GB")
	flags.IntVar(&g.Threads, "threads", 0, "DuckDB's number of threads (default one per core)")
	flags.StringVar(&g.TempDir, "temp-dir", "", "the `DIR` for work that does not fit in memory")
	flags.StringVar(&g.Wait, "wait", "", "wait this `DURATION`, such as 10m, for a catalog file that is locked")
	flags.Var(&g.timeout, "timeout", "stop after this long, such as 30m")
	flags.StringVar(&g.format, "format", string(ui.Table), "output `FORMAT`: "+strings.Join(ui.Formats(), ", "))
	flags.BoolVar(&g.json, "json", false, "the same as --format json")
	flags.BoolVar(&g.safeCells, "safe-cells", false, "keep the text of rows in CSV and TSV from being read as spreadsheet formulas")
	flags.StringVar(&g.logFormat, "log-format", "text", "the `FORMAT` of notes and errors: text or json")
	flags.BoolVarP(&g.quiet, "quiet", "q", false, "print nothing unless something is wrong")
	flags.BoolVarP(&g.verbose, "verbose", "v", false, "show the SQL that is run")
	CompleteFlag(root, "format", ui.Formats()...)
	CompleteFlag(root, "log-format", "text", "json")
	_ = root.RegisterFlagCompletionFunc("lake", completeProfiles(g))
}

func completeProfiles(g *GlobalFlags) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		names, _ := config.Profiles(g.File) // A prompt is no place for an error.
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// BuildVersion is the version that a release build has set, or else the module's.
func BuildVersion(version string) string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
