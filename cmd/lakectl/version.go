package main

import (
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// version is set by release builds, with -ldflags "-X main.version=...".
var version string

func newVersionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Show the versions of lakectl, DuckDB and the lake format",
		Example: "  lakectl version\n  lakectl version --json",
		Args:    argsBetween(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			v := struct {
				Lakectl  string   `json:"lakectl"`
				DuckDB   string   `json:"duckdb"`
				Format   string   `json:"ducklake_format"`
				Formats  []string `json:"ducklake_formats"`
				Go       string   `json:"go"`
				Platform string   `json:"platform"`
			}{cli.BuildVersion(version), extension.DuckDBVersion, ducklake.CreatedFormat(), ducklake.Formats(), runtime.Version(), platform}
			return a.report(cmd, v, nil, func(t *ui.Text) {
				formats := v.Format + " in new lakes; works on " + strings.Join(v.Formats, " and ")
				t.Fields("lakectl", v.Lakectl, "DuckDB", v.DuckDB, "DuckLake format", formats, "built with", v.Go+" "+v.Platform)
			})
		},
	}
}
