package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/lakectl/lakectl/cmd/internal/cli"
)

// completionFiles names each shell's script as that shell looks for it.
var completionFiles = map[string]string{"bash": "lakectl.bash", "zsh": "_lakectl", "fish": "lakectl.fish", "powershell": "lakectl.ps1"}

func newGenerateCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "generate DIR",
		Short:   "Write the completions, the man pages and the command reference, for packaging",
		Example: "  lakectl generate .",
		Hidden:  true,
		Args:    argsBetween(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			root := newRootCommand(&cli.App{})
			root.DisableAutoGenTag = true
			files, err := generatedFiles(root)
			if err != nil {
				return err
			}
			for name, content := range files {
				path := filepath.Join(args[0], name)
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
					return err
				}
			}
			man := filepath.Join(args[0], "man")
			if err := os.MkdirAll(man, 0o755); err != nil {
				return err
			}
			return doc.GenManTree(root, &doc.GenManHeader{Source: "lakectl " + cli.BuildVersion(version), Manual: "lakectl"}, man)
		},
	}
}

// generatedFiles returns, by path, the generated files that the repository holds.
func generatedFiles(root *cobra.Command) (map[string]string, error) {
	files := map[string]string{"docs/commands.md": commandReference(root)}
	for shell, name := range completionFiles {
		var script strings.Builder
		if err := writeCompletion(root, shell, &script); err != nil {
			return nil, err
		}
		files["completions/"+name] = script.String()
	}
	return files, nil
}

func commandReference(root *cobra.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, "# Commands\n\nGenerated from the program's help by `make generate`. "+
		"These flags go with every command:\n\n```text\n%s```\n",
		root.PersistentFlags().FlagUsages())
	var describe func(cmd *cobra.Command)
	describe = func(cmd *cobra.Command) {
		about := cmd.Long
		if about == "" {
			about = cmd.Short + "."
		}
		// Help is plain text, whose columns and asterisks Markdown would reflow.
		fmt.Fprintf(&page, "\n### %s\n\n```text\n%s\n\n%s\n", strings.TrimPrefix(cmd.CommandPath(), "lakectl "), cmd.UseLine(), about)
		if flags := cmd.NonInheritedFlags().FlagUsages(); flags != "" {
			fmt.Fprintf(&page, "\nFlags:\n%s", flags)
		}
		fmt.Fprintf(&page, "\nExamples:\n%s\n```\n", cmd.Example)
		for _, sub := range cmd.Commands() {
			describe(sub)
		}
	}
	for _, group := range root.Groups() {
		fmt.Fprintf(&page, "\n## %s\n", group.ID)
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				describe(cmd)
			}
		}
	}
	return page.String()
}
