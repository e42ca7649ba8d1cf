package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func newOptionsCommand(a *app) *cobra.Command {
	var scope ducklake.Scope
	var dryRun bool
	show := func(cmd *cobra.Command, args []string) error {
		if err := cli.RefuseEmpty(cmd.Flags(), "schema", "table"); err != nil {
			return err
		}
		return showOptions(cmd, a, scope, args)
	}
	change := func(cmd *cobra.Command, args []string) error {
		if err := cli.RefuseEmpty(cmd.Flags(), "schema", "table"); err != nil {
			return err
		}
		return changeOption(cmd, a, scope, args, dryRun)
	}
	cmd := &cobra.Command{
		Use:   "options [KEY]",
		Short: "Show and change the lake's own settings",
		Long: `Show and change the settings that are stored in the lake, which every client obeys.

A table's own value beats its schema's, which beats the lake's.`,
		Example: `  lakectl options
  lakectl options set expire_older_than 30d
  lakectl options set parquet_compression zstd --table orders`,
		Args: argsBetween(0, 1),
		RunE: show,
	}
	cmd.PersistentFlags().StringVar(&scope.Schema, "schema", "", "the options of this `SCHEMA`")
	cmd.PersistentFlags().StringVar(&scope.Table, "table", "", "the options of this `TABLE`")
	a.completeTableFlag(cmd)
	get := &cobra.Command{
		Use: "get [KEY]", Short: "Show the value in force", Example: "  lakectl options get target_file_size --table orders",
		Args: argsBetween(0, 1), RunE: show, ValidArgsFunction: a.completeOptions(),
	}
	set := &cobra.Command{
		Use: "set KEY VALUE", Short: "Set an option", Example: "  lakectl options set target_file_size 256MB",
		Args: argsBetween(2, 2), RunE: change, ValidArgsFunction: a.completeOptions(),
	}
	unset := &cobra.Command{
		Use: "unset KEY", Short: "Remove an option, so that the wider one or the default applies",
		Example: "  lakectl options unset expire_older_than",
		Args:    argsBetween(1, 1), RunE: change, ValidArgsFunction: a.completeOptions(),
	}
	addDryRun(set, &dryRun)
	addDryRun(unset, &dryRun)
	cmd.AddCommand(get, set, unset)
	return cmd
}

func showOptions(cmd *cobra.Command, a *app, scope ducklake.Scope, args []string) error {
	lake, err := a.open(cmd, false)
	if err != nil {
		return err
	}
	key := cmp.Or(args...)
	settings, err := lake.Settings(cmd.Context(), scope, key)
	if err != nil {
		return err
	}
	if key != "" {
		return a.report(cmd, settings[0], nil, func(t *ui.Text) { t.Line("%s", settings[0].Value) })
	}
	if a.console.ForPerson() {
		list := a.console.List("key", "value", "source", "description")
		for _, s := range settings {
			list.Add(s.Key, s.Value, s.Source+" "+s.Object, s.Description)
		}
		return list.Close()
	}
	list := a.console.List("key", "value", "source", "object", "default", "description")
	for _, s := range settings {
		list.Add(s.Key, s.Value, s.Source, s.Object, s.Default, s.Description)
	}
	return list.Close()
}

func changeOption(cmd *cobra.Command, a *app, scope ducklake.Scope, args []string, dryRun bool) error {
	lake, err := a.open(cmd, !dryRun)
	if err != nil {
		return err
	}
	var value *string
	if len(args) == 2 {
		value = &args[1]
	}
	plan, err := lake.PlanSetting(cmd.Context(), scope, args[0], value)
	if err != nil {
		return err
	}
	change, err := cli.PreviewOrApply(cmd.Context(), plan, dryRun)
	if err != nil {
		return err
	}
	if change.Warning != "" {
		a.console.Warn("%s", change.Warning)
	}
	where := "the lake"
	if change.Object != "" {
		where = change.Scope + " " + change.Object
	}
	return a.report(cmd, change, nil, func(t *ui.Text) {
		switch {
		case change.Value != nil:
			t.Line("%s %s to %s for %s.", tense(dryRun, "Would set", "Set"), change.Key, *change.Value, where)
		case change.Previous != nil:
			t.Line("%s %s for %s. It was %s.", tense(dryRun, "Would unset", "Unset"), change.Key, where, *change.Previous)
		default:
			t.Line("%s is not set for %s.", change.Key, where)
		}
	})
}
