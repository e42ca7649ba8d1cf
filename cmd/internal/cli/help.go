package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lakectl/lakectl/internal/ui"
)

// helpWidth is what the help texts are written for.
const helpWidth = 80

func NewHelpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND]",
		Short:   "Show a command's help",
		Example: "  lakectl help tag add",
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
			topic, _, _ := cmd.Root().Find(args)
			return subcommands(topic, nil), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, _ := cmd.Root().Find(args) // what it cannot find is left in rest
			if len(rest) > 0 && topic.HasSubCommands() {
				return unknownCommand(topic, rest)
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

// HelpText is cobra's layout, fitted to a terminal. Width 0 means no limit.
func HelpText(cmd *cobra.Command, width int) string {
	var help strings.Builder
	for paragraph := range strings.SplitSeq(cmp.Or(cmd.Long, cmd.Short+"."), "\n\n") {
		if 0 < width && width < helpWidth {
			paragraph = ui.Fold(strings.ReplaceAll(paragraph, "\n", " "), width, 0)
		}
		help.WriteString(paragraph + "\n\n")
	}
	help.WriteString("Usage:\n")
	if cmd.Annotations[NeedsSubcommand] == "" {
		fmt.Fprintf(&help, "  %s\n", cmd.UseLine())
	}
	if cmd.HasSubCommands() {
		fmt.Fprintf(&help, "  %s COMMAND\n", cmd.CommandPath())
	}
	fmt.Fprintf(&help, "\nExamples:\n%s\n", cmd.Example)
	writeSubcommands(&help, cmd, width)
	for i, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		if flags.HasAvailableFlags() {
			fmt.Fprintf(&help, "\n%s:\n%s", []string{"Flags", "Global flags"}[i], foldFlags(flags.FlagUsages(), width))
		}
	}
	if cmd.HasSubCommands() {
		fmt.Fprintf(&help, "\nFor more, see `%s COMMAND --help`.\n", cmd.CommandPath())
	}
	return help.String()
}

var flagColumn = regexp.MustCompile(`^ +-.*?\S  +`)

// foldFlags puts each description below its flag where there is little room beside it.
func foldFlags(usages string, width int) string {
	const leastRoom, indent = 36, 10
	var folded strings.Builder
	for line := range strings.SplitSeq(strings.TrimSuffix(usages, "\n"), "\n") {
		flag := flagColumn.FindString(line)
		if width == 0 || width-len(flag) >= leastRoom {
			fmt.Fprintln(&folded, ui.Fold(line, width, len(flag)))
		} else {
			description := ui.Fold(strings.Repeat(" ", indent)+line[len(flag):], width, indent)
			fmt.Fprintf(&folded, "%s\n%s\n", strings.TrimRight(flag, " "), description)
		}
	}
	return folded.String()
}

// writeSubcommands relies on the commands of a group having been added together.
func writeSubcommands(help *strings.Builder, cmd *cobra.Command, width int) {
	heading := ""
	for _, sub := range cmd.Commands() {
		if sub.Hidden {
			continue
		}
		if group := cmp.Or(sub.GroupID, "Commands"); group != heading {
			heading = group
			fmt.Fprintf(help, "\n%s:\n", heading)
		}
		name := fmt.Sprintf("  %-*s ", sub.NamePadding(), sub.Name())
		help.WriteString(ui.Fold(name+sub.Short, width, len(name)) + "\n")
	}
}
