package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/config"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/secret"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

type initOptions struct {
	create   ducklake.CreateOptions
	retain   cli.DurationFlag
	noConfig bool
	dryRun   bool
}

type initResult struct {
	*ducklake.CreateReport
	Config    *string    `json:"config"`
	Adopted   bool       `json:"adopted"`
	NextSteps []nextStep `json:"next_steps"`
}

func (r initResult) writeFields(t *ui.Text) {
	t.Fields("catalog", r.Catalog, "data path", r.DataPath, "format", r.Format, "encrypted", ui.Optional(r.Encrypted),
		"retention", r.Retain, "configuration", r.Config)
}

func newInitCommand(a *app) *cobra.Command {
	var o initOptions
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Create a lake, or adopt one that exists",
		Long: `Create a lake, and a lakectl.toml so that later commands here need no flags.

If the catalog is a lake already, it is adopted: only lakectl.toml is written.
So is the one lake in this folder, if no catalog is named.

It never overwrites a lake or a lakectl.toml. A new lake's data path must be
empty, and not inside another lake's.`,
		Example: `  lakectl init
  lakectl init -c sqlite:lake.sqlite --retain 30d
  lakectl init -c postgres://etl@db/lake --data-path s3://bucket/lake/`,
		Args: argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return runInit(cmd, a, o) },
	}
	cmd.Flags().StringVar(&o.create.DataPath, "data-path", "",
		"the `FOLDER` or s3:// prefix for data files (default the catalog file's name plus .files/)")
	cmd.Flags().BoolVar(&o.create.Encrypted, "encrypted", false, "encrypt data files, with keys kept in the catalog")
	cmd.Flags().Var(&o.retain, "retain", "how much history checkpoint keeps, such as 30d (default all)")
	cmd.Flags().BoolVar(&o.noConfig, "no-config", false, "do not write lakectl.toml")
	addDryRun(cmd, &o.dryRun)
	return cmd
}

func runInit(cmd *cobra.Command, a *app, o initOptions) error {
	location, options, err := a.LakeOptions()
	if err != nil {
		return err
	}
	o.create.Options, o.create.Retain = options, o.retain.Value
	// Without a file to write there is nothing to adopt, and a lake that exists is in the way.
	writesConfig := !o.noConfig && needsConfig(a, location)
	if writesConfig {
		lake, err := findAdoptable(cmd, a, location, options)
		if err == nil {
			return adoptLake(cmd, a, o, location, lake)
		}
		if !errors.Is(err, problem.ErrNotFound) {
			return err
		}
	}
	return createLake(cmd, a, o, location, writesConfig)
}

func createLake(cmd *cobra.Command, a *app, o initOptions, location string, writesConfig bool) error {
	plan, err := ducklake.PlanCreate(cmd.Context(), location, o.create)
	if err != nil {
		return err
	}
	lake, err := cli.PreviewOrApply(cmd.Context(), plan, o.dryRun)
	if err != nil {
		return err
	}
	result := initResult{CreateReport: lake, NextSteps: []nextStep{}}
	if writesConfig {
		result.Config = new(config.FileName)
	}
	if writesConfig && !o.dryRun {
		if err := writeConfig(a, location, lake.Catalog, o); err != nil {
			a.console.Warn("the lake was created, but not its %s: %v", config.FileName, err)
			result.Config = nil
		}
	}
	return a.report(cmd, result, nil, func(t *ui.Text) {
		t.Good("%s a lake.", tense(o.dryRun, "Would create", "Created"))
		result.writeFields(t)
	})
}

// writeConfig takes the location as it was given, and as it prints, which is without secrets.
func writeConfig(a *app, given, printed string, o initOptions) error {
	err := config.Write(config.FileName, config.Settings{Catalog: portable(printed), MetadataSchema: o.create.MetadataSchema})
	if err != nil || !secret.In(given) {
		return err
	}
	if strings.HasPrefix(printed, "postgres") {
		a.console.Note("The password is not in %s. Put it in PGPASSWORD or ~/.pgpass.", config.FileName)
	} else {
		a.console.Note("The location's secret is not in %s. Refer to it there as ${VARIABLE}.", config.FileName)
	}
	return nil
}

// needsConfig reports whether a new lakectl.toml would help. It tells the user of one that is in the way.
func needsConfig(a *app, location string) bool {
	// A file that chose this lake must not be hidden by a new one.
	byDefaultEntry := os.Getenv("LAKECTL_CATALOG") == "" && location != config.DefaultCatalog
	chosenByFile := a.Flags.Catalog == "" && (a.Flags.Lake != "" || byDefaultEntry)
	if chosenByFile {
		return false
	}
	_, err := os.Lstat(config.FileName)
	if err == nil {
		a.console.Note("%s exists and is left as it is. Name this lake with --catalog, or add it there.", config.FileName)
	}
	return errors.Is(err, fs.ErrNotExist)
}

// portable makes a catalog file below the working directory relative, so that the folder can be moved or shared.
func portable(location string) string {
	path, _ := strings.CutPrefix(location, "sqlite:")
	dir, err := os.Getwd()
	if err != nil || !filepath.IsAbs(path) {
		return location
	}
	relative, err := filepath.Rel(dir, path)
	if err == nil && filepath.IsLocal(relative) && !strings.Contains(relative, ":") {
		return strings.TrimSuffix(location, path) + relative
	}
	return location
}
