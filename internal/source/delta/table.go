package delta

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// knownFeatures are the reader features that need nothing more than this package does.
var knownFeatures = []string{
	"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview", "v2Checkpoint", "vacuumProtocolCheck",
	"variantType", "variantType-preview",
}

func (p *protocol) check() error {
	if p == nil || p.MinReaderVersion < 1 || p.MinReaderVersion > 3 {
		return problem.New("the table needs a version of Delta's reader protocol that lakectl does not know").
			Hint("install a newer lakectl")
	}
	for _, feature := range p.ReaderFeatures {
		if !slices.Contains(knownFeatures, feature) {
			return problem.New("the table needs the Delta reader feature %s, which lakectl does not know", feature).
				Hint("drop the feature in the source, or install a newer lakectl")
		}
	}
	return nil
}

// mapsColumns reports whether the table's column mapping mode counts.
func (p *protocol) mapsColumns() bool {
	return p != nil && (p.MinReaderVersion == 2 || p.MinReaderVersion == 3 && slices.Contains(p.ReaderFeatures, "columnMapping"))
}

type table struct {
	*log
	first int64 // that can be rebuilt
	id    string
}

func open(ctx context.Context, env foreign.Env, folder foreign.Folder) (foreign.Reader, error) {
	t := &table{log: newLog(env, folder)}
	var err error
	if t.first, err = t.earliest(); err != nil {
		return nil, err
	}
	present, err := t.settingsAt(ctx, t.latest)
	if err != nil {
		return nil, err
	}
	t.id = present.meta.ID
	return t, present.protocol.check()
}

func (t *table) Origin() foreign.Origin {
	return foreign.Origin{Format: "delta", Identity: cmp.Or(t.id, t.root), Location: strings.TrimSuffix(t.root, "/"), Replaceable: true}
}

func (t *table) Read(ctx context.Context, request foreign.Request) (*foreign.Table, error) {
	ids, err := foreign.ParseIDs(request.After)
	if err != nil {
		return nil, err
	}
	r := &replay{root: t.root, store: t.env.Storage, ids: ids, live: map[string]*liveFile{}, out: &foreign.Table{ByName: true}}
	first, err := t.firstWanted(ctx, request, r.out)
	if err != nil {
		return nil, err
	}
	before, err := t.upTo(ctx, min(first, t.latest))
	if err != nil {
		return nil, err
	}
	if err := r.start(before); err != nil {
		return nil, err
	}
	commits, err := t.between(ctx, max(first, t.unbroken), t.latest)
	if err != nil {
		return nil, err
	}
	if first < t.unbroken { // only its checkpoint is left
		commits = slices.Insert(commits, 0, &commit{time: t.checkpoints[first][0].Modified})
	}
	for i, c := range commits {
		if i > 0 {
			if err := r.advance(c); err != nil {
				return nil, err
			}
		}
		version := first + int64(i)
		r.out.Versions = append(r.out.Versions, foreign.Version{
			ID: strconv.FormatInt(version, 10), Time: cmp.Or(c.time, t.commits[version].Modified), Operation: c.operation,
			Shape: r.shape, Unusable: r.protocol.check(),
		})
	}
	if r.out.Unchanged && !request.Resync {
		r.out.Additive = true
		r.out.Files, r.out.Deletes = nil, nil
	}
	r.out.Versions = append(r.out.Versions, foreign.Version{Shape: r.shape})
	r.out.Memo = ids.Memo()
	giveColumns(r.out)
	r.out.Reference = foreign.ReferenceReader{
		Name:       "delta_scan",
		Extensions: []string{"delta"},
		From: func(context.Context, *engine.Conn, string) (string, error) {
			return "delta_scan(" + engine.Literal(t.root) + ")", nil
		},
	}
	return r.out, nil
}

// firstWanted returns the first version to import, which is past the latest if there is none.
func (t *table) firstWanted(ctx context.Context, request foreign.Request, out *foreign.Table) (int64, error) {
	first := t.first
	if after := request.After; after != nil {
		last, _ := strconv.ParseInt(after.Version, 10, 64)
		goesOn, err := t.leadsThrough(ctx, last, after)
		if err != nil {
			return 0, err
		}
		switch {
		case !goesOn && !request.Resync:
			return 0, foreign.RolledBack("version " + after.Version)
		case !goesOn:
			first = t.latest
		case first > last+1:
			out.Note("the log no longer reaches back to version %d, the last one imported; "+
				"all changes up to version %d arrive as one", last, first)
		default:
			first = last + 1
			out.Unchanged = last == t.latest
		}
	} else if first > 0 && request.Newest == 0 {
		out.Note("the log no longer holds the versions before %d", first)
	}
	if request.Newest > 0 {
		first = max(first, t.latest+1-int64(request.Newest))
	}
	return first, nil
}

// leadsThrough reports whether the log's version last is the one that was imported, as far as the log still tells.
func (t *table) leadsThrough(ctx context.Context, last int64, after *foreign.Position) (bool, error) {
	if last > t.latest {
		return false, nil
	}
	if object, ok := t.commits[last]; ok {
		c, err := t.readJSON(ctx, object.Path)
		if err != nil || !c.time.IsZero() && !c.time.Equal(after.Time) {
			return false, err
		}
	}
	if t.Origin().Identity == after.Identity {
		return true, nil
	}
	// A table that is replaced gets a new id. One that is deleted and made again gets a new log too.
	if last < t.first {
		return false, nil
	}
	then, err := t.settingsAt(ctx, last)
	if err != nil {
		return false, err
	}
	return then.meta.ID == after.Identity, nil
}

func (t *table) settingsAt(ctx context.Context, version int64) (s settings, _ error) {
	commits, err := t.upTo(ctx, version)
	if err != nil {
		return s, err
	}
	for _, c := range commits {
		s.update(c)
	}
	if s.meta == nil || s.protocol == nil {
		return s, corrupt(t.root+logFolder, "it lacks the table's metadata or protocol")
	}
	return s, nil
}

// unescape decodes a URI's path. Some writers do not encode theirs.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

// locate resolves a path from the log, which is relative to the table unless it is a whole URI.
func locate(root, stated string) (string, error) {
	path := unescape(stated)
	scheme, rest, remote := strings.Cut(path, "://")
	switch {
	case strings.HasPrefix(path, "/") || strings.HasPrefix(path, "file:/"):
		return storage.Absolute(path)
	case scheme == "s3a" || scheme == "s3n":
		return "s3://" + rest, nil
	case remote && storage.Listable(path):
		return path, nil
	case remote || strings.HasPrefix(path, "dbfs:/"):
		return "", problem.New("the table names %s, which lakectl does not reach", path).
			Hint("make a deep clone of the table on a disk or in a bucket")
	}
	return root + path, nil
}
