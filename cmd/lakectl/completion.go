package main

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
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
			return writeCompletion(cmd.Root(), args[0], cmd.OutOrStdout())
		},
	}
}

func writeCompletion(root *cobra.Command, shell string, out io.Writer) error {
	switch shell {
	case "bash":
		return root.GenBashCompletionV2(out, true)
	case "zsh":
		return root.GenZshCompletion(out)
	case "fish":
		return root.GenFishCompletion(out, true)
	case "powershell":
		return root.GenPowerShellCompletionWithDesc(out)
	}
	return problem.Usage("there is no completion for %q", shell).Hint("use bash, zsh, fish or powershell")
}

// completionTimeout is how long a prompt may wait for a catalog.
const completionTimeout = 1500 * time.Millisecond

// completeFromLake offers what list finds in time. It fetches no extension and shows no error.
func (a *app) completeFromLake(list func(context.Context, *ducklake.Lake) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		found := make(chan []string, 1)
		_ = os.Setenv("LAKECTL_EXTENSION_SOURCES", "none")
		go func() {
			defer close(found)
			location, options, err := a.LakeOptions()
			if err != nil {
				return
			}
			options.Notify, options.Trace = nil, nil
			if lake, err := ducklake.Open(cmd.Context(), location, options); err == nil {
				defer lake.Close()
				names, _ := list(cmd.Context(), lake)
				found <- slices.DeleteFunc(names, func(name string) bool { return strings.ContainsFunc(name, unicode.IsControl) })
			}
		}()
		select {
		case names := <-found:
			return names, cobra.ShellCompDirectiveNoFileComp
		case <-time.After(completionTimeout):
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
	}
}

// completeTables completes the first so many arguments, or with a negative number all.
func (a *app) completeTables(arguments int) cobra.CompletionFunc {
	complete := a.completeFromLake(func(ctx context.Context, lake *ducklake.Lake) ([]string, error) {
		tables, err := lake.Tables(ctx, nil)
		names := make([]string, len(tables))
		for i, table := range tables {
			names[i] = strings.TrimPrefix(table.String(), "main.")
		}
		return names, err
	})
	return forFirst(arguments, complete)
}

func (a *app) completeOptions() cobra.CompletionFunc {
	return forFirst(1, a.completeFromLake(func(ctx context.Context, lake *ducklake.Lake) (keys []string, err error) {
		settings, err := lake.Settings(ctx, ducklake.Scope{}, "")
		for _, setting := range settings {
			keys = append(keys, setting.Key)
		}
		return slices.Compact(keys), err
	}))
}

// forFirst leaves any later argument to the shell, which offers files.
func forFirst(arguments int, complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if arguments >= 0 && len(args) >= arguments {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return complete(cmd, args, typed)
	}
}

func (a *app) completeTags() cobra.CompletionFunc {
	return a.completeFromLake(func(ctx context.Context, lake *ducklake.Lake) ([]string, error) {
		tags, err := history.Tags(ctx, lake)
		names := make([]string, len(tags))
		for i, tag := range tags {
			names[i] = tag.Name
		}
		return names, err
	})
}

// completeTableFlag does nothing for a command without --table.
func (a *app) completeTableFlag(cmd *cobra.Command) {
	_ = cmd.RegisterFlagCompletionFunc("table", a.completeTables(-1))
}
