package state

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

var leases = backend.LazyTable{
	Name: "lakectl_lease",
	Definition: `resource VARCHAR NOT NULL, run_id VARCHAR NOT NULL, host VARCHAR NOT NULL,
	machine VARCHAR NOT NULL, pid BIGINT NOT NULL, process_start VARCHAR NOT NULL, expires_at BIGINT NOT NULL`,
}

const (
	// LeaseTerm is the longest that a killed run on another machine blocks the next.
	LeaseTerm = 45 * time.Second
	// LeaseRenewal is how often a live run extends its leases.
	LeaseRenewal = 10 * time.Second
)

// Lease gives one run a resource, such as a table, for as long as it keeps renewing.
type Lease struct {
	Resource, Run, Host string
	Expires             time.Time
	process             process
}

// TableResource is what a run leases to rewrite a table's files.
func TableResource(table int64) string { return fmt.Sprint("table:", table) }

// InputsResource is what a run leases to do one task on a table. The task's inputs go by the first of them.
// It is a part of [TableResource], so each keeps others from leasing the other.
func InputsResource(table, firstFile int64) string {
	return fmt.Sprint(TableResource(table), partSeparator, firstFile)
}

const partSeparator = "/file:"

// Holder says who has the lease.
func (l Lease) Holder() string { return fmt.Sprintf("process %d on %s", l.process.pid, l.Host) }

// Dead reports whether the lease has run out, or its process is known to be gone.
func (l Lease) Dead(now time.Time) bool { return lapsed(l.Expires, now) || l.process.gone() }

// Leases returns every lease, dead ones too.
func Leases(ctx context.Context, tx *catalog.Tx) ([]Lease, error) {
	return collect(ctx, tx, leases,
		"SELECT resource, run_id, host, expires_at, machine, pid, process_start FROM lakectl_lease ORDER BY resource",
		func(l *Lease) []any {
			return []any{&l.Resource, &l.Run, &l.Host, moment{&l.Expires}, &l.process.machine, &l.process.pid, &l.process.start}
		})
}

// Acquire makes the resources the run's only leases, as far as they are free.
// It returns the leases that stand in the way of the others.
func Acquire(ctx context.Context, tx *catalog.Tx, run Run, resources ...string) (map[string]Lease, error) {
	return acquire(ctx, tx, run, resources, false)
}

// AcquireBesideTasks is [Acquire] for a run that may work on a table whose inputs others have leased.
func AcquireBesideTasks(ctx context.Context, tx *catalog.Tx, run Run, resources ...string) (map[string]Lease, error) {
	return acquire(ctx, tx, run, resources, true)
}

func acquire(ctx context.Context, tx *catalog.Tx, run Run, resources []string, besideTasks bool) (map[string]Lease, error) {
	now, err := tx.Now(ctx)
	if err != nil {
		return nil, err
	}
	existing, err := Leases(ctx, tx)
	if err != nil {
		return nil, err
	}
	live := map[string]Lease{}
	inPart := map[string]Lease{}
	var over []string
	for _, lease := range existing {
		if lease.Run == run.ID || lease.Dead(now) {
			over = append(over, lease.Resource)
			continue
		}
		live[lease.Resource] = lease
		if whole, _, isPart := strings.Cut(lease.Resource, partSeparator); isPart && !besideTasks {
			inPart[whole] = lease
		}
	}
	if len(over) > 0 {
		if _, err := remove(ctx, tx, leases, "resource IN ("+engine.Literals(over)+")"); err != nil {
			return nil, err
		}
	}
	self := thisProcess()
	taken := map[string]Lease{}
	var rows [][]any
	for _, resource := range resources {
		whole, _, _ := strings.Cut(resource, partSeparator)
		if lease := cmp.Or(live[resource], live[whole], inPart[resource]); lease.Resource != "" {
			taken[resource] = lease
		} else {
			rows = append(rows, []any{resource, run.ID, run.Host, self.machine, self.pid, self.start, micros(now.Add(LeaseTerm))})
		}
	}
	return taken, insert(ctx, tx, leases, rows...)
}

// KeepLeases renews a run's leases in the background, until stop is called.
func KeepLeases(ctx context.Context, c *catalog.Catalog, run string) (stop func(), err error) {
	fork, closeFork, err := c.Fork(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var heartbeat sync.WaitGroup
	heartbeat.Go(func() {
		ticker := time.NewTicker(LeaseRenewal)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				// If this keeps failing the leases run out, which the next commit notices.
				_ = fork.Write(ctx, func(tx *catalog.Tx) error { return Renew(ctx, tx, run) })
			}
		}
	})
	return func() {
		cancel()
		heartbeat.Wait()
		closeFork()
	}, nil
}

// Renew extends a run's leases. It needs no lock, so that a long transaction of the same run cannot starve it.
func Renew(ctx context.Context, tx *catalog.Tx, run string) error {
	if has, err := backend.Of(tx).Has(ctx, leases.Name); !has || err != nil {
		return err
	}
	now, err := tx.Now(ctx)
	if err != nil {
		return err
	}
	return backend.Of(tx).NativeExec(ctx, fmt.Sprintf("UPDATE %s SET expires_at = %d WHERE run_id = %s",
		backend.Of(tx).NativeTable(leases.Name), now.Add(LeaseTerm).UnixMicro(), engine.Literal(run)))
}

// Release ends a run's leases. It needs no lock, as it touches no other run's rows.
func Release(ctx context.Context, tx *catalog.Tx, run string) error {
	_, err := leases.Delete(ctx, backend.Of(tx), "run_id = "+engine.Literal(run))
	return err
}

// RequireLeases fails if the run has lost one of the resources, having stalled for longer than [LeaseTerm] or been unlocked.
func RequireLeases(ctx context.Context, tx *catalog.Tx, run string, resources []string) error {
	var held int
	err := backend.Of(tx).Get(ctx, fmt.Sprintf("SELECT count(*) FROM lakectl_lease WHERE run_id = %s AND resource IN (%s)",
		engine.Literal(run), engine.Literals(resources)), &held)
	if err != nil || held == len(resources) {
		return err
	}
	return problem.New("this run's lease was cleared or ran out").Hint("run the command again").Kind(problem.ErrBusy)
}
