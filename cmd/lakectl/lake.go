package main

import (
	"cmp"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/internal/units"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// lakeOptions returns the chosen lake's location, and read-only options for it.
func (a *app) lakeOptions() (string, ducklake.Options, error) {
	settings, err := a.settings()
	if err != nil {
		return "", ducklake.Options{}, err
	}
	options := ducklake.Options{MetadataSchema: settings.MetadataSchema, Threads: settings.Threads, TempDir: settings.TempDir, Notify: a.notify}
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
	a.closers, a.sync = append(a.closers, lake.Close), lake.Sync
	return lake, nil
}

// refFlag is a flag that names a snapshot. It refuses to be empty, as an unset shell variable would leave it.
type refFlag string

func (f *refFlag) Set(text string) error {
	if strings.TrimSpace(text) == "" {
		return problem.Usage("the reference is empty").Hint("give a snapshot id, a tag, a time or an age")
	}
	*f = refFlag(text)
	return nil
}

func (f *refFlag) String() string { return string(*f) }
func (*refFlag) Type() string     { return "ref" }

func (a *app) addRef(cmd *cobra.Command, ref *refFlag, name, usage string) {
	cmd.Flags().Var(ref, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, a.completeTags())
}

func (a *app) addAt(cmd *cobra.Command, at *refFlag) {
	a.addRef(cmd, at, "at", "read the lake as it was at a snapshot id, tag, time or age")
}

// resolve returns the snapshot of a reference, or nil for none. Unless it was given by id, it is named on stderr.
func (a *app) resolve(cmd *cobra.Command, lake *ducklake.Lake, ref refFlag) (*ducklake.Point, error) {
	if ref == "" {
		return nil, nil
	}
	point, err := lake.Resolve(cmd.Context(), string(ref))
	if err != nil {
		return nil, err
	}
	if string(ref) != strconv.FormatInt(point.ID, 10) {
		a.console.Note("%s is snapshot %d, committed at %v.", ref, point.ID, ui.Exact(point.Time))
	}
	return &point, nil
}

// openAt opens the lake read-only and resolves --at.
func (a *app) openAt(cmd *cobra.Command, ref refFlag) (*ducklake.Lake, *ducklake.Point, error) {
	lake, err := a.open(cmd, false)
	if err != nil {
		return nil, nil, err
	}
	at, err := a.resolve(cmd, lake, ref)
	return lake, at, err
}

// addCommitFlags gives a command -m and --author. Read the author with [app.author].
func (a *app) addCommitFlags(cmd *cobra.Command, message *string) {
	cmd.Flags().StringVarP(message, "message", "m", "", "say why, in the audit log")
	cmd.Flags().StringVar(&a.flags.Author, "author", "", "say who, in the audit log (default your user name)")
}

// author is who commits: --author, LAKECTL_AUTHOR, the configuration's, or the user's name.
func (a *app) author() string {
	settings, _ := a.settings() // Opening the lake reports a bad configuration.
	author := cmp.Or(settings.Author, os.Getenv("USER"))
	if author == "" {
		if account, err := user.Current(); err == nil {
			return account.Username
		}
	}
	return author
}
