package main

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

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

func (*refFlag) Type() string { return "ref" }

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
		a.noteResolved(ref, point)
	}
	return &point, nil
}

func (a *app) noteResolved(ref refFlag, point ducklake.Point) {
	a.console.Note("%s is snapshot %d, committed at %v.", ref, point.ID, ui.Exact(point.Time))
}

// openBetween opens the lake read-only and resolves the ends of a range. Without to, it ends at the newest snapshot.
func (a *app) openBetween(cmd *cobra.Command, from, to refFlag) (lake *ducklake.Lake, first, last int64, err error) {
	lake, start, err := a.openAt(cmd, from)
	if err != nil {
		return nil, 0, 0, err
	}
	end, err := a.resolve(cmd, lake, to)
	if err == nil && end == nil {
		end = new(ducklake.Point)
		*end, err = lake.Resolve(cmd.Context(), "latest")
	}
	if err != nil {
		return nil, 0, 0, err
	}
	return lake, start.ID, end.ID, nil
}

// openAt opens the lake read-only and resolves --at.
func (a *app) openAt(cmd *cobra.Command, ref refFlag) (*ducklake.Lake, *ducklake.Point, error) {
	return a.openWith(a.Open, cmd, ref)
}

// openToQueryAt is [app.openAt] for a command that runs SQL on the lake.
func (a *app) openToQueryAt(cmd *cobra.Command, ref refFlag) (*ducklake.Lake, *ducklake.Point, error) {
	return a.openWith(a.OpenToQuery, cmd, ref)
}

type opener func(cmd *cobra.Command, writable bool) (*ducklake.Lake, error)

func (a *app) openWith(open opener, cmd *cobra.Command, ref refFlag) (*ducklake.Lake, *ducklake.Point, error) {
	lake, err := open(cmd, false)
	if err != nil {
		return nil, nil, err
	}
	at, err := a.resolve(cmd, lake, ref)
	return lake, at, err
}
