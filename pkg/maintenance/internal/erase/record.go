package erase

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// Remain is a place that has, or may have, erased values. maintenance.Remain says what each field means.
type Remain struct {
	Kind       string `json:"kind"`
	Place      string `json:"place"`
	Unfinished bool   `json:"unfinished"`
	Why        string `json:"why"`
	Step       string `json:"step"`
}

// Work is what an erasure has yet to do outside its commit.
type Work struct {
	// Fingerprint tells a run with the same condition.
	Fingerprint uint16 `json:"fingerprint"`
	// Time and Snapshot are those of the commit. A copy from after them has none of the rows.
	Time     time.Time `json:"time"`
	Snapshot int64     `json:"snapshot"`
	// HadRows means that any file which the table had let go of by then may hold a version of them.
	HadRows bool `json:"had_rows"`
	// Doomed are the names, without their folders, of the files that are known to.
	Doomed []string `json:"doomed"`
	// Copies are those that had been made by then, and have not been seen to be gone.
	Copies []Remain `json:"copies"`
}

// Fingerprint is that of a condition for one erasure. It is too short to give the condition away, which a whole digest would to a guess.
func Fingerprint(erasureID, condition string) uint16 {
	var tokens []string
	for _, token := range sqltext.Scan(condition) {
		tokens = append(tokens, token.Text)
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %q", erasureID, tokens))
	return binary.BigEndian.Uint16(digest[:])
}

// Absorb takes over the work of an earlier erasure with the same table and condition.
func (w *Work) Absorb(earlier Work) {
	w.HadRows = w.HadRows || earlier.HadRows
	w.Doomed = append(w.Doomed, earlier.Doomed...)
	for _, other := range earlier.Copies {
		w.addCopy(other)
	}
}

func (w *Work) addCopy(remain Remain) {
	for _, known := range w.Copies {
		if known.Kind == remain.Kind && known.Place == remain.Place {
			return
		}
	}
	w.Copies = append(w.Copies, remain)
}

// Record is an erasure as the catalog keeps it, with the receipt that users get.
type Record[Receipt any] struct {
	state.Erasure `json:"-"`
	Receipt       Receipt `json:"receipt"`
	Work          Work    `json:"work"`
}

// Records returns them all, oldest first.
func Records[Receipt any](ctx context.Context, tx *catalog.Tx) ([]Record[Receipt], error) {
	stored, err := state.Erasures(ctx, tx)
	records := make([]Record[Receipt], len(stored))
	for i, erasure := range stored {
		records[i].Erasure = erasure
		if err := json.Unmarshal([]byte(erasure.Record), &records[i]); err != nil {
			return nil, fmt.Errorf("read the record of the erasure %s: %w", erasure.ID, err)
		}
	}
	return records, err
}

// Put stores a record.
func (r Record[Receipt]) Put(ctx context.Context, tx *catalog.Tx) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	r.Record = string(text)
	return state.PutErasure(ctx, tx, r.Erasure)
}
