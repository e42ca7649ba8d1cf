package run

import (
	"context"

	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/reclaim"
)

// Files returns the reader and writer of files, able to reach the paths. Scans that it has made before end.
func (r *Run) Files(ctx context.Context, paths ...string) (*datafile.Files, error) {
	if err := r.Reach(ctx, paths...); err != nil {
		return nil, err
	}
	if r.files == nil {
		// The cache would keep every small file in memory, and answer the read that checks what was stored.
		if err := r.Engine.Exec(ctx, "SET enable_external_file_cache = false"); err != nil {
			return nil, err
		}
		r.files = datafile.New(r.Conn(), r.Storage)
	}
	r.files.Reset()
	return r.files, r.files.ReadLimits(ctx)
}

// Discard deletes files that no commit has named. What stays is an orphan, for a later cleanup.
func (r *Run) Discard(ctx context.Context, paths []string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), WindDown)
	defer cancel()
	_ = reclaim.Discard(ctx, r.Catalog, r.Storage, paths)
}

// Recover follows a failure. It reopens the engine if an internal error has invalidated it.
func (r *Run) Recover(ctx context.Context) error {
	if !r.Engine.Broken(ctx) {
		return nil
	}
	leased := r.stopHeartbeat != nil
	r.Pause()
	if err := r.Session.Recover(ctx); err != nil || !leased {
		return err
	}
	return r.startHeartbeat(ctx)
}

// Pause lets go of all that uses the engine. The leases are no longer renewed.
func (r *Run) Pause() {
	if r.stopHeartbeat != nil {
		r.stopHeartbeat()
		r.stopHeartbeat = nil
	}
	if r.files != nil {
		r.files.Close()
		r.files = nil
	}
}
