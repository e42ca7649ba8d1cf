package backend

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
)

// writingComment begins each statement of a write transaction on a Quack server, which shows every connection's last one.
const writingComment = "/* lakectl is writing */ "

// AbandonedAfter is how long a write transaction on a Quack server may be silent. It is
// shorter than writeTimeout, so that a writer who waits gets through. Only tests change it.
var AbandonedAfter = 20 * time.Second

// runningFactor lengthens that for a statement that seems to run, as one does whose rows nobody fetches.
const runningFactor = 30

// Reaper rolls back the write transactions that killed clients have left on a Quack
// server, which would keep their locks for good. A client that was only stalled
// loses its connection, and so commits none of its transaction.
type Reaper struct {
	// URL is the server's, such as http://127.0.0.1:9494.
	URL string

	// since is when each statement was first seen, by this process's clock.
	since map[lastStatement]time.Time
	swept time.Time
}

type lastStatement struct{ connection, started, state string }

// Sweep looks at the server through conn, and ends what has not moved since sweeps [AbandonedAfter] ago. It returns how many.
func (r *Reaper) Sweep(ctx context.Context, conn *engine.Conn) (ended int, err error) {
	if time.Since(r.swept) < AbandonedAfter/40 {
		return 0, nil
	}
	query := `SELECT connection_id, query_started_at::VARCHAR, state FROM quack_active_connections()
		WHERE starts_with(query, ` + engine.Literal(writingComment) + ")"
	open, err := engine.Collect(ctx, conn, query, func(s *lastStatement) []any { return []any{&s.connection, &s.started, &s.state} })
	if err != nil {
		return 0, err
	}
	before := r.since
	r.since, r.swept = map[lastStatement]time.Time{}, time.Now()
	for _, statement := range open {
		since, seen := before[statement]
		if !seen {
			since = r.swept
		}
		r.since[statement] = since
		limit := AbandonedAfter
		if statement.state == "active" {
			limit *= runningFactor
		}
		if r.swept.Sub(since) < limit {
			continue
		}
		if failed := r.disconnect(ctx, statement.connection); failed != nil {
			err = errors.Join(err, failed)
		} else {
			ended++
		}
	}
	return ended, err
}

// disconnect sends the message with which the client would have left, in the extension's own undocumented encoding.
// Nothing public does the same: no function ends a connection, no setting times one out, and quack_stop would end every client's.
// The extension's version is fixed, and a test with a killed writer fails if another one changes the message.
func (r *Reaper) disconnect(ctx context.Context, connection string) error {
	// In DuckDB's binary form each field follows its number in two bytes, and 0xFFFF ends an object.
	const disconnectMessage, noQuery = 11, ^uint64(0)
	end := []byte{0xFF, 0xFF}
	header := slices.Concat(
		[]byte{1, 0, disconnectMessage},
		binary.AppendUvarint([]byte{2, 0}, uint64(len(connection))), []byte(connection),
		binary.AppendUvarint([]byte{3, 0}, noQuery), end)
	ctx, cancel := context.WithTimeout(ctx, fileLockTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL+"/quack", bytes.NewReader(append(header, end...)))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/octet-stream")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the server answered %s", response.Status)
	}
	return nil
}

// url follows the extension, which speaks plain HTTP only to its own machine unless told to.
func (q quack) url() string {
	host := strings.ToLower(q.name[:strings.LastIndex(q.name, ":")])
	if q.isPlain() || slices.Contains([]string{"localhost", "127.0.0.1", "[::1]"}, host) {
		return "http://" + q.name
	}
	return "https://" + q.name
}

// reapAfter follows a lost race, since not every server ends abandoned transactions itself.
func (db *DB) reapAfter(ctx context.Context, err error) {
	if db.remote != nil && failure.Of(err) == failure.Conflict {
		_, _ = db.remote.reaper.Sweep(ctx, db.remote.conn) // if it fails the catalog stays busy, which the writer reports
	}
}
