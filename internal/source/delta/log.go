package delta

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

const logFolder = "_delta_log"

// logName matches a commit, and a checkpoint that is classic, one of several parts, or named by a UUID.
var logName = regexp.MustCompile(
	`^(\d{20})\.(?:(json)|checkpoint\.(?:parquet|\d{10}\.(\d{10})\.parquet|[0-9a-fA-F-]{36}\.(?:json|parquet)))$`)

func corrupt(path string, why any) error {
	return problem.New("%s is corrupt: %v", path, why).Hint("restore the file; if only old versions need it, pass %s", remedy.CurrentOnly)
}

// log is a table's _delta_log, which it reads each file of at most once.
type log struct {
	env         foreign.Env
	root        string
	commits     map[int64]storage.Object
	checkpoints map[int64][]storage.Object // only complete ones
	latest      int64
	unbroken    int64 // every commit from this one on is there

	read sync.Map // of *commit, by the path of its first file
}

func newLog(env foreign.Env, folder foreign.Folder) *log {
	l := &log{
		env: env, root: folder.Root, latest: -1,
		commits: map[int64]storage.Object{}, checkpoints: map[int64][]storage.Object{},
	}
	parts := map[string][]storage.Object{}
	for _, object := range folder.Files {
		match := logName.FindStringSubmatch(path.Base(object.Path))
		version, err := strconv.ParseInt(match[1], 10, 62)
		if err != nil {
			continue
		}
		switch count, _ := strconv.Atoi(match[3]); {
		case match[2] != "":
			l.commits[version] = object
		case object.Size == 0: // a writer died here
			continue
		case match[3] == "":
			l.checkpoints[version] = []storage.Object{object}
		default:
			set := match[1] + match[3]
			parts[set] = append(parts[set], object)
			if len(parts[set]) != count {
				continue
			}
			l.checkpoints[version] = parts[set]
		}
		l.latest = max(l.latest, version)
	}
	l.unbroken = l.latest + 1
	for l.commits[l.unbroken-1].Path != "" {
		l.unbroken--
	}
	return l
}

// earliest returns the first version that can be rebuilt, along with all after it.
func (l *log) earliest() (int64, error) {
	for version := l.unbroken - 1; version <= l.latest && l.latest >= 0; version++ {
		if version < 0 || l.checkpoints[version] != nil {
			return max(version, 0), nil
		}
	}
	return 0, problem.New("the Delta log in %s lacks commit %d and has no later checkpoint", l.root, max(l.unbroken-1, 0)).
		Hint("restore the missing files")
}

// upTo returns what rebuilds a version: a checkpoint if there is one, and the commits after it.
func (l *log) upTo(ctx context.Context, version int64) ([]*commit, error) {
	start := version
	for start >= 0 && l.checkpoints[start] == nil {
		start--
	}
	commits, err := l.between(ctx, start+1, version)
	if err != nil || start < 0 {
		return commits, err
	}
	checkpoint, err := l.checkpoint(ctx, l.checkpoints[start])
	return append([]*commit{checkpoint}, commits...), err
}

func (l *log) between(ctx context.Context, first, last int64) ([]*commit, error) {
	commits := make([]*commit, max(0, last-first+1))
	return commits, foreign.Each(ctx, l.root, len(commits), func(ctx context.Context, i int) (err error) {
		commits[i], err = l.readJSON(ctx, l.commits[first+int64(i)].Path)
		return err
	})
}

func (l *log) readJSON(ctx context.Context, path string) (*commit, error) {
	if known, ok := l.read.Load(path); ok {
		return known.(*commit), nil
	}
	text, err := foreign.ReadFile(ctx, l.env.Storage, path)
	if err != nil {
		return nil, err
	}
	c, err := parseCommit(text)
	if err != nil {
		return nil, corrupt(path, err)
	}
	l.read.Store(path, c)
	return c, nil
}

func (l *log) checkpoint(ctx context.Context, parts []storage.Object) (*commit, error) {
	key := "checkpoint " + parts[0].Path
	if known, ok := l.read.Load(key); ok {
		return known.(*commit), nil
	}
	whole := &commit{}
	for _, part := range parts {
		if err := l.addPart(ctx, whole, part.Path); err != nil {
			return nil, err
		}
	}
	for _, a := range whole.actions {
		if a.Sidecar == nil {
			continue
		}
		// Sidecars always lie in this folder, also when a log that has moved names them in full.
		if err := l.addPart(ctx, whole, l.root+logFolder+"/_sidecars/"+path.Base(unescape(a.Sidecar.Path))); err != nil {
			return nil, err
		}
	}
	l.read.Store(key, whole)
	return whole, nil
}

// checkpointColumns picks the fields that are needed. A checkpoint's removes are only tombstones.
const checkpointColumns = `{
	'add': "add"::STRUCT(path VARCHAR, partitionValues MAP(VARCHAR, VARCHAR), size BIGINT, stats VARCHAR,
		deletionVector STRUCT(storageType VARCHAR, pathOrInlineDv VARCHAR, "offset" BIGINT, sizeInBytes BIGINT, cardinality BIGINT)),
	'metaData': metaData, 'protocol': protocol, 'sidecar': sidecar}`

func (l *log) addPart(ctx context.Context, whole *commit, path string) error {
	if strings.HasSuffix(path, ".json") {
		part, err := l.readJSON(ctx, path)
		if err != nil {
			return err
		}
		for _, a := range part.actions {
			a.Remove = nil
			whole.actions = append(whole.actions, a)
		}
		return nil
	}
	if err := l.env.DuckDB.Reach(ctx, path); err != nil {
		return err
	}
	// The empty half of the union adds the columns that a checkpoint lacks.
	query := fmt.Sprintf(`
		SELECT to_json(%s)::VARCHAR
		FROM (FROM %s UNION ALL BY NAME SELECT NULL AS "add", NULL AS metaData, NULL AS protocol, NULL AS sidecar WHERE false)`,
		checkpointColumns, datafile.ReadParquet([]string{path}, ", binary_as_string = true"))
	err := l.env.DuckDB.Conn().Select(ctx, query, func(row engine.Row) error {
		var text []byte
		var a action
		if err := row.Scan(&text); err != nil {
			return err
		}
		err := json.Unmarshal(text, &a)
		if a.Add != nil && a.Add.Path == "" {
			a.Add = nil
		}
		whole.actions = append(whole.actions, a)
		return err
	})
	if err != nil && ctx.Err() == nil {
		return problem.New("cannot read the checkpoint %s: %v", path, err).Because(err).Hint("restore the file")
	}
	return err
}
