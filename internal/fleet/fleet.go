// Package fleet runs a checkpoint on many machines, as a Temporal workflow.
//
// Temporal queues, retries and schedules. The lake's catalog still decides what is committed, so an activity may run
// twice or late. Each worker opens the lake with its own credentials, and only ids, options and reports pass through Temporal.
package fleet

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/secret"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// The bounds of a [Request].
const (
	// MostParallel keeps a workflow's pending activities, and the events of its history, well within Temporal's limits.
	MostParallel = 500
	// LeastWorkerTimeout leaves room for two heartbeats.
	LeastWorkerTimeout = 5 * time.Second
)

// Request is a checkpoint to take. It stands in Temporal's history.
type Request struct {
	Origin  maintenance.Origin
	Options maintenance.Options
	// Parallel is how many tasks are handed to the workers at once.
	Parallel int
	// WorkerTimeout is how long a worker may be silent before its work goes to another.
	WorkerTimeout time.Duration
	// Backup, if set, is taken by a worker first.
	Backup *lifecycle.BackupOptions
}

// UnmarshalJSON refuses an option of a newer release. Ignoring it could expire or delete what was meant to stay.
func (r *Request) UnmarshalJSON(text []byte) error {
	type plain Request
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode((*plain)(r)); err != nil {
		return fmt.Errorf("this worker is of an older release than the request: %w", err)
	}
	return nil
}

// Bind ties a request to a lake, and refuses whatever a worker would.
func (r *Request) Bind(ctx context.Context, lake *ducklake.Lake) (err error) {
	if r.Origin, err = identify(ctx, lake); err != nil {
		return err
	}
	if secret.In(r.Options.Where) || (r.Backup != nil && secret.In(r.Backup.Destination)) {
		return problem.Usage("the options hold what looks like a secret, and Temporal would keep it in its history").
			Hint("leave it out; workers take their credentials from their own environment")
	}
	if r.Backup != nil && storage.IsLocal(r.Backup.Destination) {
		return problem.Usage("a backup to %s would land on the disk of whichever worker takes it", r.Backup.Destination).
			Hint("name a folder in a bucket")
	}
	_, err = maintenance.PlanCheckpoint(ctx, lake, r.Options)
	return err
}

// identify refuses a lake that several machines cannot share.
func identify(ctx context.Context, lake *ducklake.Lake) (maintenance.Origin, error) {
	s := session.Of(lake)
	if err := checkShared(s.Catalog.Location); err != nil {
		return maintenance.Origin{}, err
	}
	origin, err := maintenance.OriginOf(ctx, lake)
	if err != nil || !storage.IsLocal(s.DataPath()) {
		return origin, err
	}
	if storage.IsRelative(s.DataPath()) {
		return origin, problem.Usage("the data path %s is relative, so machines would not agree on it", s.DataPath()).
			Hint("move the files to a bucket or a shared mount, and run `lakectl relocate`")
	}
	// Without the mount, the same path leads to the machine's own disk, and a flush would put the only copy of rows there.
	marker, err := ownership.ReadMarker(ctx, s.Storage, s.DataPath())
	if err == nil && (marker == nil || marker.LakeID != origin.Lake) {
		err = problem.Usage("the data path %s is a local folder, and on this machine it is not marked as the lake's", s.DataPath()).
			Hint("mount it on every machine; if it is mounted, run `lakectl checkpoint` once, which marks it")
	}
	return origin, err
}

func checkShared(location catalog.Location) error {
	if location.IsServed() {
		return location.CheckCommits()
	}
	return problem.Usage("the catalog %s is a file, which several machines cannot share", location).
		Hint("move it to PostgreSQL with %s, or use `lakectl checkpoint` on this machine", remedy.MoveCatalog)
}

// queueOf names a lake's task queue. A worker that is set up for another lake, or for a copy, never hears of its work.
func queueOf(origin maintenance.Origin) string {
	return "lakectl-" + origin.Lake + "-" + origin.Catalog
}

// id is that of the request's workflow. Temporal runs one workflow of an id at a time.
func (r Request) id() string {
	id := queueOf(r.Origin) + "-checkpoint"
	if shards := r.Options.Shards; shards > 0 {
		id += fmt.Sprintf("-%d-of-%d", r.Options.Shard%shards, shards)
	}
	return id
}

// workflowTaskTimeout is how long a worker may take to advance the workflow. Beside a compaction on all its cores, that can be slow.
func (r Request) workflowTaskTimeout() time.Duration {
	const temporalsDefault, temporalsMost = 10 * time.Second, 2 * time.Minute
	return min(max(r.WorkerTimeout, temporalsDefault), temporalsMost)
}

// optionsMemo is the key under which a workflow shows the digest of its options.
const optionsMemo = "options"

func (r Request) digest() string {
	text, _ := json.Marshal(r.Options) // They are plain data.
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}
