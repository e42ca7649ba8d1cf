package engine

import (
	"context"

	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/problem"
)

// Load makes extensions available, fetching any that is missing. After the first
// connection each costs 0.1 to 0.3 s, so callers ask only for what they are about to use.
func (e *Engine) Load(ctx context.Context, names ...string) error {
	for _, name := range names {
		e.mu.Lock()
		loaded := e.loaded[name]
		e.mu.Unlock()
		if loaded {
			continue
		}
		path, err := extension.Ensure(ctx, name, e.config.Notify)
		if err != nil {
			return err
		}
		if err := e.loadFile(ctx, path); err != nil {
			if ctx.Err() != nil {
				return err
			}
			return problem.New("DuckDB cannot load the %s extension: %v", name, err).
				Hint("delete %s and run the command again to fetch a fresh copy", path).Because(err)
		}
		extension.Loaded(name, path)
		e.mu.Lock()
		e.loaded[name] = true
		e.mu.Unlock()
	}
	return nil
}

// loadFile checks the signature itself while it can. DuckDB takes five times as long, which is a third of a short command.
func (e *Engine) loadFile(ctx context.Context, path string) error {
	statement := "LOAD " + Literal(path)
	e.signatureMu.Lock()
	if e.checksSignatures || (!extension.Trusted && !extension.Signed(path)) {
		e.signatureMu.Unlock()
		return e.Exec(ctx, statement)
	}
	defer e.signatureMu.Unlock()
	e.Trace(statement)
	_, err := e.db.ExecContext(ctx, statement)
	return e.Explain(ctx, err)
}

// requireSignatures comes before any other SQL, and DuckDB lets nothing undo it.
func (e *Engine) requireSignatures(ctx context.Context) error {
	e.signatureMu.Lock()
	defer e.signatureMu.Unlock()
	if e.checksSignatures || extension.Trusted {
		return nil
	}
	_, err := e.db.ExecContext(ctx, "SET allow_unsigned_extensions = false")
	e.checksSignatures = err == nil
	return e.Explain(ctx, err)
}
