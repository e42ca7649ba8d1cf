package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lakectl/lakectl/internal/problem"
)

// otherNames are what users of other tools may call a command. They lead to a suggestion, and are not aliases.
var otherNames = map[string][]string{
	"init": {"create", "new"}, "load": {"import", "insert"}, "query": {"sql", "select"},
	"tables": {"ls", "list"}, "describe": {"show", "schema"},
	"options": {"config", "set"}, "snapshots": {"log", "history"}, "revert": {"undo"}, "restore": {"rollback"},
	"checkpoint": {"vacuum", "gc"}, "compact": {"optimize"}, "check": {"verify", "fsck", "repair"},
	"add": {"create", "new"}, "list": {"ls", "show"}, "remove": {"rm", "delete"},
	"release": {"rm", "remove", "delete"}, "unset": {"rm", "remove", "delete"},
}

// NeedsSubcommand is the annotation of a command that does nothing itself.
const NeedsSubcommand = "group"

// refuseUnknownCommands makes a mistyped subcommand an error. Left alone, cobra shows the help and succeeds.
func refuseUnknownCommands(cmd *cobra.Command) {
	for _, sub := range cmd.Commands() {
		refuseUnknownCommands(sub)
	}
	if cmd.Runnable() {
		return
	}
	cmd.Args = cobra.ArbitraryArgs
	cmd.Annotations = map[string]string{NeedsSubcommand: "true"}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) > 0:
			return unknownCommand(cmd, args)
		case cmd.HasParent():
			return problem.Usage("`%s` needs a subcommand", cmd.CommandPath()).
				Hint("use one of %s", strings.Join(subcommands(cmd, nil), ", "))
		}
		return cmd.Help()
	}
}

// subcommands names those that would take the arguments, or for nil all.
func subcommands(cmd *cobra.Command, args []string) (names []string) {
	for _, sub := range cmd.Commands() {
		if !sub.Hidden && (args == nil || sub.ValidateArgs(args) == nil) {
			names = append(names, sub.Name())
		}
	}
	return names
}

// unknownCommand tells a misspelled subcommand from one that was left out.
func unknownCommand(cmd *cobra.Command, args []string) error {
	p := problem.Usage("unknown command %q", args[0]).Hint("see `%s --help`", cmd.CommandPath())
	names := subcommands(cmd, nil)
	if i := slices.IndexFunc(names, func(name string) bool { return slices.Contains(otherNames[name], args[0]) }); i >= 0 {
		return p.Hint("did you mean %s?", names[i])
	}
	switch fitting := subcommands(cmd, args); {
	case !cmd.HasParent():
	case len(fitting) > 0:
		p = p.Hint("put a subcommand first: `%s %s %s`", cmd.CommandPath(), strings.Join(fitting, "|"), strings.Join(args, " "))
	default:
		p = p.Hint("use one of %s", strings.Join(names, ", "))
	}
	return p.Suggest(args[0], names)
}

func explainFlag(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && problem.HintOf(err) != "" {
		return problem.Usage("--%s: %v", invalid.GetFlag().Name, invalid.Unwrap()).Because(err)
	}
	// The flag may well be right for the subcommand that was meant.
	if args := cmd.Flags().Args(); len(args) > 0 && cmd.Annotations[NeedsSubcommand] != "" {
		return unknownCommand(cmd, args)
	}
	p := problem.Usage("%v", err).Hint("see `%s --help`", cmd.CommandPath())
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var names []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
		return p.Suggest("--"+unknown.GetSpecifiedName(), names)
	}
	return p
}

// ArgsBetween accepts from least to most arguments. A negative most means no limit.
func ArgsBetween(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return problem.Usage("an argument is missing").Hint("usage: %s", cmd.UseLine())
		case most < 0 || len(args) <= most:
			return nil
		case cmd.HasSubCommands():
			return unknownCommand(cmd, args)
		case most == 0 && cmd.Flags().Lookup("table") != nil:
			return problem.Usage("unexpected argument %q", args[0]).Hint("to name a table, write --table %s", args[0])
		}
		return problem.Usage("unexpected argument %q", args[most]).Hint("usage: %s", cmd.UseLine())
	}
}

// checkRequired says what cobra's own check would, with the next step.
func checkRequired(cmd *cobra.Command) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Annotations[cobra.BashCompOneRequiredFlag] != nil && !flag.Changed {
			err = problem.Usage("--%s is missing", flag.Name).Hint("usage: %s", cmd.UseLine())
		}
	})
	return err
}

// RefuseEmpty keeps an unset shell variable from turning a flag into its default, such as another lake or every table.
func RefuseEmpty(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		if flag := flags.Lookup(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
			return problem.Usage("--%s is empty", name).Hint("give it a value, or leave the flag out")
		}
	}
	return nil
}
