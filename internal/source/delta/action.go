package delta

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"time"
)

// action is a line of a commit, or a row of a checkpoint.
type action struct {
	Add, Remove *fileAction
	MetaData    *metaData
	Protocol    *protocol
	Sidecar     *struct{ Path string }
	CommitInfo  *commitInfo
}

type fileAction struct {
	Path            string
	PartitionValues map[string]*string
	Size            int64
	Stats           rowCount
	DeletionVector  *vector
}

// rowCount keeps, of a file's statistics, the one that its footer is checked against.
type rowCount struct{ NumRecords *int64 }

func (c *rowCount) UnmarshalText(text []byte) error {
	var stats struct{ NumRecords *int64 }
	if json.Unmarshal(text, &stats) == nil { // some writers put a bare NaN among the bounds
		c.NumRecords = stats.NumRecords
	}
	return nil
}

type metaData struct {
	ID, Description, SchemaString string
	Format                        struct{ Provider string }
	PartitionColumns              []string
	Configuration                 map[string]string
}

type protocol struct {
	MinReaderVersion int
	ReaderFeatures   []string
}

// commitInfo is free-form, so nothing in it may fail to decode.
type commitInfo struct{ Timestamp, InCommitTimestamp, Operation any }

// commit is what one JSON file or one whole checkpoint holds.
type commit struct {
	actions   []action
	time      time.Time // zero unless the commit states it
	operation string
}

func parseCommit(text []byte) (*commit, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("it is empty")
	}
	c := &commit{}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var a action
		err := decoder.Decode(&a)
		switch {
		case errors.Is(err, io.EOF):
			return c, nil
		case err != nil:
			return nil, err
		case a == action{}: // of a kind that has no bearing on the rows
			continue
		}
		if a.Add != nil && a.Add.Path == "" || a.Remove != nil && a.Remove.Path == "" {
			return nil, errors.New("it adds or removes a file without a path")
		}
		c.actions = append(c.actions, a)
		if a.CommitInfo == nil {
			continue
		}
		c.operation, _ = a.CommitInfo.Operation.(string)
		for _, stamp := range []any{a.CommitInfo.Timestamp, a.CommitInfo.InCommitTimestamp} {
			if millis, ok := stamp.(float64); ok && millis > 0 && millis < 1e14 {
				c.time = time.UnixMilli(int64(millis)).UTC()
			}
		}
	}
}
