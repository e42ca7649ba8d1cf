package main

import (
	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/config"
	"github.com/lakectl/lakectl/internal/problem"
)

func newCompletionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish|powershell",
		Short: "Print a shell's completion script",
		Example: `  source <(lakectl completion bash)
  lakectl completion zsh > "${fpath[1]}/_lakectl"
  lakectl completion fish > ~/.config/fish/completions/lakectl.fish`,
		Args:      argsBetween(1, 1),
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(cmd *cobra.Command, args []string) error {
			root, out := cmd.Root(), cmd.OutOrStdout()
			switch args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(out)
			}
			return problem.Usage("there is no completion for %q", args[0]).Hint("use bash, zsh, fish or powershell")
		},
	}
}

func completeProfiles(g *globalFlags) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
		names, _ := config.Profiles(g.File) // A prompt is no place for an error.
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
