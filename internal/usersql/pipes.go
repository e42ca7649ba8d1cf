package usersql

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// spoolPipes rewrites statements that read a pipe, such as /dev/stdin, to read a temporary
// copy. A statement is bound more than once, and the first time would swallow rows.
func (sc *script) spoolPipes(ctx context.Context, tempDir string) (discard func(), err error) {
	copies := map[string]string{}
	discard = func() {
		for _, path := range copies {
			_ = os.Remove(path)
		}
	}
	for n, s := range sc.statements {
		text, args := s.Text, sc.argsOf(n)
		namesFile := fileNamer(s)
		for i, token := range slices.Backward(s.Tokens) {
			path := textOf(token, args)
			if !isPipe(path) || s.At(i-1).Is("TO") || !namesFile(i) {
				continue
			}
			if copies[path] == "" {
				if copies[path], err = spool(ctx, path, tempDir); err != nil {
					return discard, problem.New("cannot read %s: %v", path, err).
						Hint("save the input to a file, and read that").Because(err)
				}
			}
			if argument := argumentOf(token, args); argument >= 0 {
				args[argument] = copies[path]
			} else {
				text = text[:token.Start] + engine.Literal(copies[path]) + text[token.End:]
			}
		}
		if text != s.Text {
			sc.statements[n] = s.WithText(text)
		}
	}
	return discard, nil
}

func isPipe(path string) bool { return path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") }

func spool(ctx context.Context, pipe, dir string) (string, error) {
	in, err := os.Open(pipe)
	if err != nil {
		return "", err
	}
	defer in.Close()
	defer context.AfterFunc(ctx, func() { _ = in.Close() })()
	out, err := os.CreateTemp(dir, "lakectl-input-")
	if err != nil {
		return "", err
	}
	_, err = io.Copy(out, in)
	return out.Name(), errors.Join(err, out.Close())
}
