package history

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/datapath"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/usersql"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// DryRun is what a script would do.
type DryRun struct {
	// ExecResult has the statements that would be committed, and no snapshot.
	ducklake.ExecResult
	// Changes are the difference that they would make.
	Changes []Difference
}

// DryRunSQL runs a script on a copy of the lake, so that its statements commit as they really would.
// If one fails, it returns the error with what came before.
func DryRunSQL(ctx context.Context, lake *ducklake.Lake, sql string, options ducklake.ExecOptions) (run *DryRun, err error) {
	script, err := usersql.PrepareDryRun(sql, usersql.ExecOptions(options))
	if err != nil {
		return nil, err
	}
	err = OnCopy(ctx, lake, func(copied *ducklake.Lake) (err error) {
		run, err = tryScript(ctx, copied, script)
		return err
	})
	return run, err
}

// OnCopy gives work a copy of the catalog, whose new files go to a temporary folder. So the lake is only read, however the work ends.
func OnCopy(ctx context.Context, lake *ducklake.Lake, work func(copied *ducklake.Lake) error) error {
	s := session.Of(lake)
	if err := checkDryRun(ctx, lake); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(s.Config.Engine.TempDir, "lakectl-dry-run-")
	if err != nil {
		return problem.During("make a temporary folder", err)
	}
	defer os.RemoveAll(dir)
	copied, err := openCopy(ctx, s, dir)
	if err != nil {
		return err
	}
	defer copied.Close()
	return work(copied)
}

func tryScript(ctx context.Context, copied *ducklake.Lake, script *usersql.DryRun) (*DryRun, error) {
	before, err := copied.Resolve(ctx, "latest")
	if err != nil {
		return nil, err
	}
	done, failure := script.Exec(ctx, copied)
	if done == nil {
		return nil, failure
	}
	run := &DryRun{ExecResult: ducklake.ExecResult{FailedLine: done.FailedLine}}
	for _, statement := range done.Statements {
		statement.Snapshot = nil
		run.Statements = append(run.Statements, ducklake.Executed(statement))
	}
	if len(done.Snapshots) == 0 {
		return run, failure
	}
	run.Changes, err = differencesSince(ctx, copied, before.ID)
	switch {
	case err != nil && failure != nil:
		return nil, failure
	case err != nil:
		return nil, problem.During("work out what the script changes", err)
	}
	return run, failure
}

// checkDryRun refuses the lakes that a real run would, and those whose catalog cannot be copied.
func checkDryRun(ctx context.Context, lake *ducklake.Lake) error {
	s := session.Of(lake)
	if s.Catalog.ExtensionOnly() {
		return problem.New("a dry run needs a copy of the catalog, which this server does not give").
			Hint("try the script between BEGIN and ROLLBACK")
	}
	for _, err := range []error{usersql.CheckExec(lake), s.Catalog.CheckLive(), s.Catalog.Location.CheckCommits()} {
		if err != nil {
			return err
		}
	}
	return s.CheckDataPath(ctx, true)
}

func openCopy(ctx context.Context, s *session.Session, dir string) (*ducklake.Lake, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	config, err := s.Dump(ctx, dir, nil)
	if err != nil {
		return nil, err
	}
	limits := config.Engine
	copied, err := ducklake.Open(ctx, config.Location.Path, ducklake.Options{
		Writable: true, MemoryLimit: limits.MemoryLimit, Threads: limits.Threads, TempDir: limits.TempDir,
		Trace: limits.Trace, Notify: limits.Notify,
	})
	if err != nil {
		return nil, err
	}
	if err := divert(ctx, session.Of(copied), s.DataPath(), filepath.Join(dir, "files")); err != nil {
		return nil, errors.Join(err, copied.Close())
	}
	return copied, nil
}

func divert(ctx context.Context, copied *session.Session, from, to string) error {
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	if err := copied.Reach(ctx, from); err != nil {
		return err
	}
	if err := copied.Catalog.Write(ctx, func(tx *catalog.Tx) error { return datapath.Divert(ctx, tx, to+"/") }); err != nil {
		return err
	}
	return copied.Catalog.Reload(ctx)
}
