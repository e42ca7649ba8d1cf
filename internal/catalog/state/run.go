package state

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

var runs = backend.LazyTable{
	Name: catalog.RunTable,
	Definition: `run_id VARCHAR NOT NULL, command VARCHAR NOT NULL, host VARCHAR NOT NULL,
	started_at BIGINT NOT NULL, finished_at BIGINT, outcome VARCHAR NOT NULL, summary VARCHAR NOT NULL`,
}

// runsKept bounds the run log.
const runsKept = 1000

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Unfinished  Outcome = "unfinished" // still running, or killed
	Succeeded   Outcome = "ok"
	Partial     Outcome = "partial"
	Failed      Outcome = "failed"
	Busy        Outcome = "busy"
	Interrupted Outcome = "interrupted"
)

// Run is an entry of the maintenance log.
type Run struct {
	ID, Command, Host string
	Started, Finished time.Time
	Outcome           Outcome
	Summary           string // one line on what it did
}

// NewRun is one of this process, which is not logged.
func NewRun(command string) Run {
	host, _ := os.Hostname() // only shown
	return Run{ID: uuid.NewString(), Command: command, Host: host, Outcome: Unfinished}
}

// StartRun logs that a command begins. It prunes the oldest entries, but never
// the one named by keep.
func StartRun(ctx context.Context, tx *catalog.Tx, command, keep string) (Run, error) {
	now, err := tx.Now(ctx)
	if err != nil {
		return Run{}, err
	}
	run := NewRun(command)
	run.Started = now
	if _, err := remove(ctx, tx, runs, fmt.Sprintf(
		"run_id <> %s AND started_at < (SELECT started_at FROM lakectl_run ORDER BY started_at DESC LIMIT 1 OFFSET %d)",
		engine.Literal(keep), runsKept)); err != nil {
		return Run{}, err
	}
	return run, insert(ctx, tx, runs, []any{run.ID, run.Command, run.Host, micros(now), nil, string(run.Outcome), ""})
}

// FinishRun logs how a run ended.
func FinishRun(ctx context.Context, tx *catalog.Tx, id string, outcome Outcome, summary string) error {
	now, err := tx.Now(ctx)
	if err != nil {
		return err
	}
	return backend.Of(tx).Update(ctx, backend.Update{
		Table: runs.Name,
		Set: map[string]string{
			"finished_at": strconv.FormatInt(now.UnixMicro(), 10),
			"outcome":     engine.Literal(string(outcome)),
			"summary":     engine.Literal(summary),
		},
		Where: "run_id = " + engine.Literal(id),
	})
}

// Runs returns the log, newest first.
func Runs(ctx context.Context, tx *catalog.Tx) ([]Run, error) {
	return runsWhere(ctx, tx, "true")
}

// EndedWell reports whether the newest run, and the newest of a command, succeeded or never were.
func EndedWell(ctx context.Context, c *catalog.Catalog, command string) (well bool, err error) {
	err = c.Read(ctx, func(tx *catalog.Tx) error {
		all, err := Runs(ctx, tx)
		own := slices.IndexFunc(all, func(r Run) bool { return r.Command == command })
		well = (len(all) == 0 || all[0].Outcome == Succeeded) && (own < 0 || all[own].Outcome == Succeeded)
		return err
	})
	return well, err
}

func runsWhere(ctx context.Context, tx *catalog.Tx, condition string) ([]Run, error) {
	return collect(ctx, tx, runs, `SELECT run_id, command, host, started_at, finished_at, outcome, summary
		FROM lakectl_run WHERE `+condition+` ORDER BY started_at DESC`,
		func(r *Run) []any {
			return []any{&r.ID, &r.Command, &r.Host, moment{&r.Started}, moment{&r.Finished}, &r.Outcome, &r.Summary}
		})
}
