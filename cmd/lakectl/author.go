package main

import (
	"cmp"
	"os"
	"os/user"

	"github.com/spf13/cobra"
)

// addCommitFlags gives a command -m and --author. Read the author with [app.author].
func (a *app) addCommitFlags(cmd *cobra.Command, message *string) {
	cmd.Flags().StringVarP(message, "message", "m", "", "say why, in the audit log")
	a.addAuthor(cmd)
}

func (a *app) addAuthor(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.Flags.Author, "author", "", "say who, in the audit log (default your user name)")
}

// author is who commits: --author, LAKECTL_AUTHOR, the configuration's, or the user's name.
func (a *app) author() string {
	settings, _ := a.Settings() // Opening the lake reports a bad configuration.
	author := cmp.Or(settings.Author, os.Getenv("USER"))
	if author == "" {
		if account, err := user.Current(); err == nil {
			return account.Username
		}
	}
	return author
}
