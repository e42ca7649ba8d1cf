package parquet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

// footerWindow is how many footers are in memory at once.
const footerWindow = 1024

type table struct {
	env           foreign.Env
	root, pattern string // no pattern means that the files were named one by one
	keepVanished  bool
	files         []storage.Object
	// ignored and uncommitted are the names of files that are left out.
	ignored, uncommitted []string
}

// Origin leaves the pattern out of the identity: a wider one over the same folder brings more files to the same table.
func (t *table) Origin() foreign.Origin {
	origin := foreign.Origin{Format: "parquet", Identity: storage.Canonical(t.root), Location: t.root + t.pattern, Unmanaged: true}
	if t.pattern == "" {
		origin.Selects = func(key string) bool {
			_, found := slices.BinarySearchFunc(t.files, storage.Object{Path: t.root + nameIn(key)}, byPath)
			return found
		}
	}
	return origin
}

func (t *table) Read(ctx context.Context, request foreign.Request) (*foreign.Table, error) {
	out := &foreign.Table{ByName: true, Additive: !request.Resync}
	s := &schema{note: out.Note, seen: map[int64]bool{}}
	after := cmp.Or(request.After, &foreign.Position{Memo: "{}"})
	if err := json.Unmarshal([]byte(after.Memo), s); err != nil {
		return nil, fmt.Errorf("read the columns of the last import: %w", err)
	}
	c := t.compare(after.Files)
	c.note(out)
	if t.ignored != nil {
		out.Note("files that are not named as Parquet are left out: %s", some(t.ignored))
	}
	if t.uncommitted != nil {
		out.Note("files that Spark's streaming log does not list as committed are left out: %s", some(t.uncommitted))
	}
	read, differs := c.fresh, request.After == nil
	if request.Resync {
		var replaces bool
		read, replaces = t.wholeFolder(c)
		differs = differs || replaces
	} else if err := t.checkCopies(ctx, c, after.Files); err != nil {
		return nil, err
	}
	earlier := slices.Clone(s.Columns)
	for window := range slices.Chunk(read, footerWindow) {
		if err := t.addFiles(ctx, s, window, out); err != nil {
			return nil, err
		}
	}
	otherFiles := len(after.Files) > 0 && len(c.vanished) == len(after.Files) && (t.pattern == "" || after.Location != t.Origin().Location)
	if otherFiles && s.divergesFrom(earlier) {
		return nil, problem.New("the lake's table came from other files of %s, with other columns", t.root).Kind(problem.ErrConflict).
			Hint("name a new table with %s, or name the earlier files too if these belong with them", remedy.As)
	}
	sum := sha256.New()
	for _, f := range out.Files {
		_, known := after.Files[f.Key]
		differs = differs || !known && f.Rows > 0
		fmt.Fprintln(sum, f.Key)
	}
	if !request.Resync {
		out.Files = append(out.Files, c.toBindAgain()...)
	}
	shape, err := s.place(t.root, out.Files)
	if err != nil {
		return nil, err
	}
	if differs {
		out.Versions = []foreign.Version{{ID: fmt.Sprintf("%.8x", sum.Sum(nil)), Time: time.Now(), Operation: "add files", Shape: shape}}
	}
	memo, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	out.Versions = append(out.Versions, foreign.Version{Shape: shape})
	out.Columns = shape.Columns
	out.Unchanged = !differs
	out.Memo = string(memo)
	out.Reference = t.referenceReader(s.Keys != nil)
	return out, nil
}

func some(names []string) string {
	const shown = 10
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func (t *table) addFiles(ctx context.Context, s *schema, files []version, out *foreign.Table) error {
	footers := make([]*footer.Footer, len(files))
	err := foreign.Each(ctx, t.root, len(files), func(ctx context.Context, i int) (err error) {
		footers[i], err = footer.Read(ctx, t.env.Storage, files[i].Path)
		if errors.Is(err, footer.ErrDamaged) {
			return problem.New("%v", err).Because(err).
				Hint("remove the file, wait until it is written, or name a glob that leaves it out")
		}
		if err != nil {
			return err
		}
		return footers[i].CheckNanos(ctx, t.env.Storage, files[i].Path, files[i].Path)
	})
	if err != nil {
		return err
	}
	for i, file := range files {
		if s.Columns, err = s.merge(s.Columns, footers[i].Fields); err != nil {
			return problem.New("%s does not fit the files before it: %v", file.Path, err).Because(err).
				Hint("name a glob that leaves it out, or convert the files with `lakectl load`")
		}
		out.Files = append(out.Files, file.file(footers[i].Rows))
	}
	return nil
}

func (t *table) referenceReader(partitioned bool) foreign.ReferenceReader {
	return foreign.ReferenceReader{Name: "read_parquet", From: func(context.Context, *engine.Conn, string) (string, error) {
		paths := make([]string, len(t.files))
		for i, file := range t.files {
			paths[i] = file.Path
		}
		if !partitioned { // DuckDB would also take values from folders above the table's
			return datafile.ReadParquet(paths, ", union_by_name = true"), nil
		}
		const options = "union_by_name = true, hive_partitioning = true, hive_types_autocast = false"
		return "read_parquet([" + engine.Literals(paths) + "], " + options + ")", nil
	}}
}
