package backend

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
)

// A catalog in a bucket lists its last uploads in a view, which no copy of its tables takes along.
// From that a writer whose answer was lost learns whether later writers have built on its upload.
const (
	uploadsView = "main.lakectl_uploads"
	uploadsKept = 200
)

// StampUpload notes in the catalog's file that it is about to be uploaded, and returns the upload's id.
func (db *DB) StampUpload(ctx context.Context) (id string, err error) {
	if err := db.ensureWritable(ctx); err != nil {
		return "", err
	}
	ids, err := uploads(ctx, db.conn, Database)
	if err != nil {
		return "", err
	}
	id = rand.Text()
	ids = append(ids[max(0, len(ids)-uploadsKept+1):], id)
	query := "SELECT unnest(string_split(" + engine.Literal(strings.Join(ids, " ")) + ", ' ')) AS id"
	if err := db.conn.Exec(ctx, "CREATE OR REPLACE VIEW "+Database+"."+uploadsView+" AS "+query); err != nil {
		return "", err
	}
	return id, db.Checkpoint(ctx)
}

func uploads(ctx context.Context, conn *engine.Conn, database string) ([]string, error) {
	ids, err := engine.Column[string](ctx, conn, "SELECT id FROM "+database+"."+uploadsView)
	if failure.Why(err) == failure.NoTable {
		return nil, nil
	}
	return ids, err
}

// FollowsUpload reports whether the catalog file at path is an upload, or was built on it.
func FollowsUpload(ctx context.Context, path, id string) (bool, error) {
	e, err := engine.Open(engine.Config{Threads: 1})
	if err != nil {
		return false, err
	}
	defer e.Close()
	conn, err := e.Connect(ctx)
	if err != nil {
		return false, err
	}
	if err := conn.Exec(ctx, attachStatement(string(DuckDB)+":"+path, "later", []string{"READ_ONLY"})); err != nil {
		return false, err
	}
	ids, err := uploads(ctx, conn, "later")
	return slices.Contains(ids, id), err
}

// CanBeUploaded reports whether a catalog file can note its uploads, without which it is only read from a bucket.
func (l Location) CanBeUploaded() bool { return l.kind == DuckDB }
