package foreign

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// IDs numbers the columns of a format that has no field ids of its own. A parent is numbered before its children.
type IDs map[string]int64

// ParseIDs undoes [IDs.Memo] for the position's memo, if there is one.
func ParseIDs(after *Position) (IDs, error) {
	ids := IDs{}
	if after == nil || after.Memo == "" {
		return ids, nil
	}
	if err := json.Unmarshal([]byte(after.Memo), &ids); err != nil {
		return nil, fmt.Errorf("read the column ids of the last import: %w", err)
	}
	return ids, nil
}

// Of returns the id of the column with a key, and gives it the next one if it has none.
func (ids IDs) Of(key string) int64 {
	if ids[key] == 0 {
		ids[key] = int64(len(ids) + 1)
	}
	return ids[key]
}

// Memo is the ids as text for the next run.
func (ids IDs) Memo() string {
	text, _ := json.Marshal(ids) // strings and numbers cannot fail
	return string(text)
}

// Digest is a short name for a text, by which a later run tells whether that has changed.
func Digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }
