package main

import (
	"context"
	"io"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/lakectl/lakectl/internal/problem"
)

const maxScriptBytes = 128 << 20

func addSQLFile(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVarP(file, "file", "f", "", "read the SQL from `FILE`, or with - from standard input")
}

// sqlReader returns what takes the SQL from the argument, the file, or standard input when that is asked for or is not a terminal.
func (a *app) sqlReader(cmd *cobra.Command, args []string, file string) (func() (string, error), error) {
	stdin, _ := a.Stdin.(*os.File)
	switch {
	case len(args) > 0 && file != "":
		return nil, problem.Usage("the SQL is given both as an argument and with --file").Hint("give only one")
	case len(args) > 0 && args[0] != "-":
		return func() (string, error) { return args[0], nil }, nil
	case file != "" && file != "-":
		return func() (string, error) { return readScriptFile(cmd.Context(), file) }, nil
	case len(args) == 0 && file == "" && stdin != nil && term.IsTerminal(int(stdin.Fd())):
		return nil, problem.Usage("there is no SQL to run").Hint("usage: %s", cmd.UseLine())
	}
	return func() (string, error) { return readScript(cmd.Context(), a.Stdin) }, nil
}

func (a *app) readSQL(cmd *cobra.Command, args []string, file string) (string, error) {
	read, err := a.sqlReader(cmd, args, file)
	if err != nil {
		return "", err
	}
	return read()
}

func readScriptFile(ctx context.Context, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", problem.New("cannot read the SQL: %v", err).Hint("check the path given to --file").Because(err)
	}
	defer file.Close()
	return readScript(ctx, file)
}

func readScript(ctx context.Context, input io.Reader) (string, error) {
	// A read cannot be cancelled, so it is left behind on Ctrl-C.
	var text []byte
	read := make(chan error, 1)
	go func() {
		var err error
		text, err = io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), maxScriptBytes+1))
		read <- err
	}()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-read:
		switch {
		case err != nil:
			return "", problem.New("cannot read the SQL: %v", err).Hint("check the path given to --file").Because(err)
		case len(text) > maxScriptBytes:
			return "", problem.Usage("the SQL is longer than 128 MiB").Hint("bring data in with `lakectl load`")
		case !utf8.Valid(text):
			return "", problem.Usage("the SQL is not valid UTF-8").Hint("save the file as UTF-8")
		}
		return string(text), nil
	}
}
