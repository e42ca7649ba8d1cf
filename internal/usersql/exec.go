package usersql

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// ExecOptions mirrors ducklake.ExecOptions, which converts to it.
type ExecOptions struct {
	Author, Message   string
	SingleTransaction bool
	Assertions        []string
	Progress          func(done, total int)
}

// ExecResult is what a script committed.
type ExecResult struct {
	Statements []Executed
	Snapshots  []int64
	// FailedLine is that of the statement that failed, or 0.
	FailedLine int
}

// Executed mirrors ducklake.Executed, to which it converts.
type Executed struct {
	Line     int
	Kind     string
	Rows     *int64
	Snapshot *int64
}

// IsShared reports whether a location is that of a catalog which other processes can use while this one has it open for writing.
func IsShared(location, schema string) bool {
	parsed, err := catalog.ParseLocation(location, schema)
	return err == nil && parsed.MayHaveOtherWriters()
}

// CheckExec refuses a lake on which [Exec] can run nothing.
func CheckExec(lake session.Lake) error {
	return session.Of(lake).Catalog.CheckExtension("SQL that changes the lake", "")
}

// Exec runs SQL that writes. It stops at the first failure, and then too returns what was committed, unless nothing has run.
func Exec(ctx context.Context, lake session.Lake, sql string, options ExecOptions, args []any) (*ExecResult, error) {
	if err := CheckExec(lake); err != nil {
		return nil, err
	}
	sc, err := parseWrite(sql, options)
	if err != nil {
		return nil, err
	}
	if err := sc.bindWrite(args); err != nil {
		return nil, err
	}
	return sc.exec(ctx, session.Of(lake), options)
}

// DryRun is a script that changes nothing but the lake on which it runs, which is to be a copy.
type DryRun struct {
	script  *script
	options ExecOptions
}

// PrepareDryRun refuses a script that is wrong as a whole, or that may have an effect outside the lake.
func PrepareDryRun(sql string, options ExecOptions) (*DryRun, error) {
	sc, err := parseWrite(sql, options)
	if err != nil {
		return nil, err
	}
	sc.rollback = forDryRun
	_, err = sc.plan(options)
	return &DryRun{sc, options}, err
}

// Exec runs the script, as the function [Exec] does.
func (d *DryRun) Exec(ctx context.Context, lake session.Lake) (*ExecResult, error) {
	return d.script.exec(ctx, session.Of(lake), d.options)
}

func parseWrite(sql string, options ExecOptions) (*script, error) {
	if err := guard.CheckAssertions(options.Assertions); err != nil {
		return nil, err
	}
	sc, err := parseScript(sql)
	if err != nil {
		return nil, err
	}
	for _, query := range options.Assertions {
		sc.assertions = append(sc.assertions, sqltext.Parse(query))
		sc.rollback = forAssertions
	}
	keepViewsPortable(sc.statements)
	return sc, nil
}

func (sc *script) plan(options ExecOptions) ([]batch, error) {
	if sc.rollback != nil {
		if err := sc.rollback.check(sc.statements); err != nil {
			return nil, err
		}
	}
	if len(sc.assertions) > 0 {
		return planAsserted(sc.statements, options.SingleTransaction)
	}
	return planBatches(sc.statements, options.SingleTransaction)
}

func (sc *script) exec(ctx context.Context, s *session.Session, options ExecOptions) (*ExecResult, error) {
	discard, err := sc.spoolPipes(ctx, s.Config.Engine.TempDir)
	defer discard()
	if err != nil {
		return nil, err
	}
	batches, err := sc.plan(options)
	if err != nil {
		return nil, err
	}
	conn, err := connect(ctx, s, catalog.LakeMode{}, sc)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	run := &scriptRun{
		conn: conn, options: options, args: sc.args, total: len(sc.statements), dryRun: sc.rollback == forDryRun,
		result: &ExecResult{}, columnTypes: map[string][]string{},
	}
	if run.lastCommit, err = catalog.LastCommitted(ctx, conn.Conn); err != nil {
		return nil, err
	}
	if !run.dryRun {
		defer func() { guard.FinishCommits(ctx, s, run.result.Snapshots...) }()
	}
	for _, b := range batches {
		if err := run.commit(ctx, b); err != nil {
			return run.result, run.fail(ctx, b, err)
		}
		if err := run.protect(context.WithoutCancel(ctx), b); err != nil {
			return run.result, err
		}
	}
	return run.result, s.Catalog.Reload(context.WithoutCancel(ctx))
}

// bindWrite admits arguments only in rows, which are checked as they are written. Definitions are checked by their text.
func (sc *script) bindWrite(args []any) error {
	if len(args) == 0 {
		return nil
	}
	changesRows := slices.Contains([]string{"INSERT", "UPDATE", "DELETE", "MERGE"}, sc.statements[0].Verb())
	if len(sc.statements) > 1 || !changesRows {
		return problem.Usage("only a single INSERT, UPDATE, DELETE or MERGE takes arguments").Hint("run that statement by itself")
	}
	return sc.bind(args)
}
