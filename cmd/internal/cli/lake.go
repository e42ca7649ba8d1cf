package cli

import (
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// LakeOptions returns the chosen lake's location, and read-only options for it.
func (a *App) LakeOptions() (string, ducklake.Options, error) {
	settings, err := a.Settings()
	if err != nil {
		return "", ducklake.Options{}, err
	}
	options := ducklake.Options{
		MetadataSchema: settings.MetadataSchema,
		Threads:        settings.Threads,
		TempDir:        settings.TempDir,
		Notify:         a.Notify,
	}
	options.Wait, _ = settings.WaitLimit() // The settings are valid.
	if a.Flags.verbose {
		options.Trace = a.Console.Trace
	}
	if settings.MemoryLimit != "" {
		options.MemoryLimit, err = units.ParseSize(settings.MemoryLimit)
	}
	return settings.Catalog, options, err
}

// Open opens the chosen lake until the program ends. A dry run passes false for writable.
func (a *App) Open(cmd *cobra.Command, writable bool) (*ducklake.Lake, error) {
	return a.open(cmd, writable, false)
}

// OpenToQuery is [App.Open] for a command that runs SQL on the lake.
func (a *App) OpenToQuery(cmd *cobra.Command, writable bool) (*ducklake.Lake, error) {
	return a.open(cmd, writable, true)
}

func (a *App) open(cmd *cobra.Command, writable, willQuery bool) (*ducklake.Lake, error) {
	location, options, err := a.LakeOptions()
	if err != nil {
		return nil, err
	}
	options.Writable, options.WillQuery = writable, willQuery
	lake, err := ducklake.Open(cmd.Context(), location, options)
	if err != nil {
		return nil, err
	}
	closeLake := lake.Close
	if a.exits {
		closeLake = lake.CloseAtExit
	}
	a.closers = append(a.closers, closeLake)
	a.sync = lake.Sync
	return lake, nil
}

// LimitHeap keeps garbage from taking the process past its memory limit. Maintenance holds up to half of that.
func (a *App) LimitHeap() {
	const tenthsOfLimit = 6
	if _, options, _ := a.LakeOptions(); options.MemoryLimit > 0 { // the lake is open, so they are sound
		debug.SetMemoryLimit(options.MemoryLimit / 10 * tenthsOfLimit)
	}
}
