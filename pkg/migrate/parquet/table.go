package parquet

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
)

// footerWindow is how many footers are in memory at once.
const footerWindow = 1024

type table struct {
	lake          *session.Session
	root, pattern string
	files         []storage.Object
	ignored       []string
}

// Origin leaves the pattern out of the identity: a wider one over the same folder brings more files to the same table.
func (t *table) Origin() foreign.Origin {
	return foreign.Origin{Format: "parquet", Identity: storage.Canonical(t.root), Location: t.root + t.pattern, Loose: true}
}

// key is a file's name, and after the last @ what would change with its content.
func (t *table) key(file storage.Object) string {
	return fmt.Sprintf("%s@%d-%d", strings.TrimPrefix(file.Path, t.root), file.Size, file.Modified.Unix())
}

func nameIn(key string) string { return key[:max(0, strings.LastIndexByte(key, '@'))] }

func (t *table) Read(ctx context.Context, request foreign.Request) (*foreign.Table, error) {
	out := &foreign.Table{ByName: true, Additive: !request.Resync, Judge: t.judge()}
	s := &schema{note: out.Note}
	fresh, differs := t.files, true
	if after := request.After; after != nil {
		if err := json.Unmarshal([]byte(after.Memo), s); err != nil {
			return nil, err
		}
		fresh, differs = t.compare(after.Files, request.Resync, out)
	}
	if t.ignored != nil {
		out.Note("files that are not named as Parquet are left out: %s", some(t.ignored))
	}
	for window := range slices.Chunk(fresh, footerWindow) {
		if err := t.addFiles(ctx, s, window, out); err != nil {
			return nil, err
		}
	}
	folders := make([]map[string]*string, len(fresh))
	for i, file := range fresh {
		folders[i] = s.readFolders(strings.TrimPrefix(file.Path, t.root))
	}
	shape, err := s.shape(folders)
	if err != nil {
		return nil, err
	}
	sum := sha256.New()
	for i, f := range out.Files {
		s.place(f, shape, folders[i])
		fmt.Fprintln(sum, f.Key)
	}
	if out.Unchanged = !differs; differs {
		out.Versions = []foreign.Version{{ID: fmt.Sprintf("%.8x", sum.Sum(nil)), Time: time.Now(), Operation: "add files", Shape: shape}}
	}
	memo, err := json.Marshal(s)
	out.Versions, out.Columns, out.Memo = append(out.Versions, foreign.Version{Shape: shape}), shape.Columns, string(memo)
	return out, err
}

// compare returns the files to read and whether there is anything to commit, and notes those that changed or vanished.
func (t *table) compare(known []string, resync bool, out *foreign.Table) (fresh []storage.Object, differs bool) {
	unseen := map[string]string{}
	for _, key := range known {
		unseen[nameIn(key)] = key
	}
	var changed []string
	for _, file := range t.files {
		key := t.key(file)
		if earlier, ok := unseen[nameIn(key)]; !ok {
			fresh = append(fresh, file)
		} else if earlier != key {
			changed = append(changed, nameIn(key))
		}
		delete(unseen, nameIn(key))
	}
	if changed != nil {
		out.Note("files that have changed since they were imported: %s", some(changed))
	}
	if len(unseen) > 0 {
		out.Note("files that have vanished since they were imported: %s", some(slices.Sorted(maps.Keys(unseen))))
	}
	if resync && len(fresh)+len(changed)+len(unseen) > 0 {
		return t.files, true
	}
	return fresh, fresh != nil
}

func some(names []string) string {
	const shown = 10
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func (t *table) addFiles(ctx context.Context, s *schema, files []storage.Object, out *foreign.Table) error {
	footers := make([]*footer.Footer, len(files))
	err := foreign.Each(ctx, t.root, len(files), func(ctx context.Context, i int) (err error) {
		if footers[i], err = footer.Read(ctx, t.lake.Storage, files[i].Path); errors.Is(err, footer.ErrDamaged) {
			return problem.New("%v", err).Hint("remove the file, wait until it is written, or name a glob that leaves it out")
		}
		return err
	})
	if err != nil {
		return err
	}
	for i, file := range files {
		if s.Columns, err = s.merge(s.Columns, footers[i].Fields); err != nil {
			return problem.New("%s does not fit the files before it: %v", file.Path, err).Hint("name a glob that leaves it out, or convert the files with `lakectl load`")
		}
		out.Files = append(out.Files, &foreign.File{Life: foreign.Life{End: foreign.Forever}, Key: t.key(file), Path: file.Path, Rows: footers[i].Rows})
	}
	return nil
}

func (t *table) judge() foreign.Judge {
	return foreign.Judge{Name: "read_parquet", From: func(context.Context, *engine.Conn, string) (string, error) {
		paths := make([]string, len(t.files))
		for i, file := range t.files {
			paths[i] = file.Path
		}
		return "read_parquet([" + engine.Literals(paths) + "], union_by_name = true, hive_partitioning = true, hive_types_autocast = false)", nil
	}}
}
