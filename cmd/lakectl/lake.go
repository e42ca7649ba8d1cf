package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// lakeOptions returns the chosen lake's location, and read-only options for it.
func (a *app) lakeOptions() (string, ducklake.Options, error) {
	settings, err := a.settings()
	if err != nil {
		return "", ducklake.Options{}, err
	}
	options := ducklake.Options{
		MetadataSchema: settings.MetadataSchema,
		Threads:        settings.Threads,
		TempDir:        settings.TempDir,
		Notify:         a.notify,
	}
	options.Wait, _ = settings.WaitLimit() // The settings are valid.
	if a.flags.verbose {
		options.Trace = a.console.Trace
	}
	if settings.MemoryLimit != "" {
		options.MemoryLimit, err = units.ParseSize(settings.MemoryLimit)
	}
	return settings.Catalog, options, err
}

// open opens the chosen lake until the program ends. A dry run passes false for writable.
func (a *app) open(cmd *cobra.Command, writable bool) (*ducklake.Lake, error) {
	location, options, err := a.lakeOptions()
	if err != nil {
		return nil, err
	}
	options.Writable = writable
	lake, err := ducklake.Open(cmd.Context(), location, options)
	if err != nil {
		return nil, err
	}
	a.closers = append(a.closers, lake.Close)
	a.sync = lake.Sync
	return lake, nil
}
