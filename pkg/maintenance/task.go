package maintenance

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/maintenance/internal/plan"
)

// TaskVersion is that of the tasks which this release plans and does.
const TaskVersion = 1

// Task is a part of a compaction that any machine can do on its own. It holds no path, key or credential.
// Whoever does it reads its files from the catalog again, and holds them against the rules of planning.
type Task struct {
	Version int `json:"version"`
	Origin
	TableID int64 `json:"table_id"`
	// Files are the ids of the data files that it replaces.
	Files []int64 `json:"files"`
	// Rewrite and Cluster are the options that it was planned with.
	Rewrite bool `json:"rewrite,omitempty"`
	Cluster bool `json:"cluster,omitempty"`
	// FileSize, unless it is 0, cuts the rows into files of about that many bytes.
	FileSize int64 `json:"file_size_bytes,omitempty"`

	// Table and Bytes, the size of the files, are only for people and schedulers.
	Table string `json:"table"`
	Bytes int64  `json:"bytes"`
}

// TaskCounts say what became of tasks.
type TaskCounts struct {
	// Done were committed, or in a dry run would be tried.
	Done int64 `json:"done"`
	// Stale were skipped, since they are done already or no longer fit their table.
	Stale int64 `json:"stale"`
	// Busy were skipped, since another run is working on them or on their table.
	Busy int64 `json:"busy"`
	// Left failed, or were deferred.
	Left int64 `json:"left"`
}

const hintPlanAgain = "nothing was done; plan the tasks again, and pass them on unchanged"

// ReadTasks reads JSON Lines, with one task a line. It refuses them all, as wrong usage, if one is malformed.
func ReadTasks(r io.Reader) ([]Task, error) {
	const longestLine = 4 << 20
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, longestLine)
	var tasks []Task
	number := 1
	for ; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		task, err := parseTask(lines.Bytes())
		if err != nil {
			return nil, problem.Usage("line %d is not a task: %v", number, err).Hint(hintPlanAgain)
		}
		tasks = append(tasks, task)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, problem.Usage("line %d is not a task: it is too long", number).Hint(hintPlanAgain)
	}
	return tasks, lines.Err()
}

func parseTask(line []byte) (Task, error) {
	// The version comes first, since it explains any other difference.
	var versioned struct{ Version int }
	if err := json.Unmarshal(line, &versioned); err != nil {
		return Task{}, errors.New("it is not one JSON object with a number as its version")
	}
	if err := checkTaskVersion(versioned.Version); err != nil {
		return Task{}, err
	}
	var task Task
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&task)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return task, fmt.Errorf("it has the wrong kind of value in %s", wrong.Field)
	}
	if err != nil {
		return task, errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return task, task.validate()
}

func checkTaskVersion(version int) error {
	switch version {
	case TaskVersion:
		return nil
	case 0:
		return errors.New("it has no version")
	}
	return fmt.Errorf("it has version %d, and this release of lakectl knows only version %d", version, TaskVersion)
}

// validate finds what is wrong whatever the lake holds.
func (t Task) validate() error {
	if err := checkTaskVersion(t.Version); err != nil {
		return err
	}
	switch {
	case t.Lake == "" || t.Catalog == "" || t.SnapshotTime.IsZero() || t.Snapshot < 0:
		return errors.New("it does not say which lake it is for")
	case t.TableID <= 0:
		return errors.New("it names no table")
	case len(t.Files) == 0:
		return errors.New("it names no file")
	case len(t.Files) > plan.FilesPerTask:
		return fmt.Errorf("it names more than %d files", plan.FilesPerTask)
	case slices.Min(t.Files) < 0:
		return errors.New("the id of a file is negative")
	case len(slices.Compact(slices.Sorted(slices.Values(t.Files)))) < len(t.Files):
		return errors.New("it names a file twice")
	case t.FileSize < 0:
		return errors.New("its file size is negative")
	case t.FileSize > 0 && !t.Rewrite && !t.Cluster:
		return errors.New("it has a file size, and neither rewrites nor clusters")
	}
	return nil
}
