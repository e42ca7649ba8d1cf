package parquet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// sparkLog is the folder in which Spark's streaming sink lists the files of each batch that it has committed.
// A failed or running batch leaves others beside them, whose rows a later batch writes again.
const sparkLog = "_spark_metadata"

var batchName = regexp.MustCompile(`^(\d{1,18})(\.compact)?$`)

// dropUncommitted leaves out the files that the log of their sink does not list. sinks are folders that may have such a log.
func (t *table) dropUncommitted(ctx context.Context, sinks []string) error {
	for _, sink := range sinks {
		committed, isSink, err := readSparkLog(ctx, t.env.Storage, sink+sparkLog+"/")
		if err != nil {
			return err
		}
		if !isSink {
			continue
		}
		t.files = slices.DeleteFunc(t.files, func(file storage.Object) bool {
			relative, inside := strings.CutPrefix(file.Path, sink)
			// The log has whole URIs, of where the folder was then.
			namesIt := func(uri string) bool { return strings.HasSuffix(uri, "/"+relative) }
			listed := slices.ContainsFunc(committed[path.Base(relative)], namesIt)
			if inside && !listed {
				t.uncommitted = append(t.uncommitted, relative)
			}
			return inside && !listed
		})
	}
	return nil
}

// readSparkLog returns the paths that a log lists, by their last name.
func readSparkLog(ctx context.Context, store *storage.Client, dir string) (committed map[string][]string, exists bool, _ error) {
	batches := map[int64]string{}
	first, last := int64(0), int64(-1) // a compact file holds all batches up to its own
	for object, err := range store.List(ctx, dir) {
		if err != nil {
			return nil, false, err
		}
		exists = true
		match := batchName.FindStringSubmatch(strings.TrimPrefix(object.Path, dir))
		if match == nil {
			continue
		}
		batch, _ := strconv.ParseInt(match[1], 10, 64) // the pattern limits its length
		if match[2] != "" {
			first = max(first, batch)
		}
		batches[batch] = object.Path
		last = max(last, batch)
	}
	committed = map[string][]string{}
	for batch := first; batch <= last; batch++ {
		if batches[batch] == "" {
			return nil, false, problem.New("Spark's log in %s lacks batch %d", dir, batch).Hint("restore the file")
		}
		text, err := foreign.ReadFile(ctx, store, batches[batch])
		if err != nil {
			return nil, false, err
		}
		if err := addBatch(committed, text); err != nil {
			return nil, false, problem.New("%s is not a batch of Spark's log: %v", batches[batch], err).
				Hint("restore the file").Because(err)
		}
	}
	return committed, exists, nil
}

func addBatch(committed map[string][]string, text []byte) error {
	version, entries, _ := bytes.Cut(text, []byte("\n"))
	if string(bytes.TrimSpace(version)) != "v1" {
		return errors.New("it does not start with v1")
	}
	for decoder := json.NewDecoder(bytes.NewReader(entries)); decoder.More(); {
		var entry struct{ Path, Action string }
		if err := decoder.Decode(&entry); err != nil {
			return err
		}
		uri := foreign.Unescape(entry.Path)
		name := path.Base(uri)
		committed[name] = slices.DeleteFunc(committed[name], func(other string) bool { return other == uri })
		if entry.Action != "delete" {
			committed[name] = append(committed[name], uri)
		}
	}
	return nil
}
