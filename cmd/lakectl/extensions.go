package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/ui"
)

func newExtensionsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "extensions",
		Short: "List and install DuckDB's extensions",
		Long: `List and install DuckDB's extensions.

lakectl looks in LAKECTL_EXTENSION_DIR, beside its own binary, then in DuckDB's
folder. It fetches a missing extension when first needed, from the sources in
LAKECTL_EXTENSION_SOURCES: official, pypi, both (the default) or none.`,
		Example: "  lakectl extensions list\n  lakectl extensions install",
	}
	cmd.AddCommand(newExtensionsListCommand(a), newExtensionsInstallCommand(a))
	return cmd
}

func newExtensionsListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "Show which extensions are installed, and where",
		Example: "  lakectl extensions list --json",
		Args:    argsBetween(0, 0),
		RunE: func(*cobra.Command, []string) error {
			listing := a.console.List("name", "installed", "purpose", "path")
			for _, known := range extension.Known {
				path, installed := extension.Find(known.Name)
				listing.Add(known.Name, installed, known.Purpose, ui.Optional(path))
			}
			return listing.Close()
		},
	}
}

type installedExtension struct {
	Name string `json:"name"`
	// Fetched is whether it was missing, also in a dry run.
	Fetched bool   `json:"fetched"`
	Path    string `json:"path,omitempty"`
}

func newExtensionsInstallCommand(a *app) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:       "install [NAME...]",
		Short:     "Fetch extensions now: the named ones, or all that lakectl uses",
		Example:   "  lakectl extensions install ducklake httpfs\n  LAKECTL_EXTENSION_DIR=./extensions lakectl extensions install",
		ValidArgs: extension.Names(),
		RunE: func(cmd *cobra.Command, names []string) (err error) {
			if len(names) == 0 {
				names = extension.Names()
			}
			done := []installedExtension{}
			for _, name := range names {
				next := installedExtension{Name: name}
				if next.Path, next.Fetched, err = extension.Install(cmd.Context(), name, dryRun, a.Notify); err != nil {
					break
				}
				done = append(done, next)
			}
			return a.report(cmd, map[string]any{"extensions": done}, err, func(t *ui.Text) { writeInstalled(t, done, dryRun) })
		},
	}
	addDryRun(cmd, &dryRun)
	return cmd
}

func writeInstalled(t *ui.Text, done []installedExtension, dryRun bool) {
	for _, e := range done {
		switch {
		case !e.Fetched:
			t.Line("%s is already installed: %s", e.Name, e.Path)
		case dryRun:
			t.Line("Would fetch %s.", e.Name)
		default:
			t.Good("Installed %s: %s", e.Name, e.Path)
		}
	}
}
