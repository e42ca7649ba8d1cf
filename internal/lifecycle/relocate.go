package lifecycle

import (
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/datapath"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/ownership"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// RelocateOptions say where a lake's data is, or is to go.
type RelocateOptions struct {
	DataPath string
	// Copy copies the files that are not there yet. The originals stay.
	Copy     bool
	Progress Progress
}

// Relocation points a lake at another data path.
type Relocation struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Files counts those under the data path, and ExternalFiles those elsewhere, which stay where they are.
	Files         int   `json:"files"`
	ExternalFiles int   `json:"external_files"`
	CopiedFiles   int   `json:"copied_files"`
	CopiedBytes   int64 `json:"copied_bytes"`

	session   *session.Session
	options   RelocateOptions
	known     sizes
	checksums map[string]string // by path
	transfers []transfer
	// moves maps each path that the catalog or a hold spells in full to its new spelling.
	moves map[string]string
	// claim means that the new data path needs this catalog's marker.
	claim bool
}

// PlanRelocation checks that every file is at the new data path with the right size, or lists those to copy.
func PlanRelocation(ctx context.Context, lake *ducklake.Lake, options RelocateOptions) (*Relocation, error) {
	s := session.Of(lake)
	to, err := folder(options.DataPath)
	if err != nil {
		return nil, err
	}
	r := &Relocation{From: s.DataPath(), To: to, session: s, options: options, moves: map[string]string{}}
	if r.From == r.To {
		return r, nil
	}
	oldRoot, newRoot := storage.Canonical(r.From), storage.Canonical(r.To)
	if options.Copy && oldRoot != newRoot && (storage.Within(oldRoot, newRoot) || storage.Within(newRoot, oldRoot)) {
		return nil, problem.Usage("one of %s and %s lies inside the other", r.From, r.To).Hint("choose a separate folder")
	}
	var held, full []string
	var lakeID string
	err = s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		if r.known, err = namedFiles(ctx, tx); err != nil {
			return err
		}
		if r.checksums, err = checksumsByPath(ctx, tx, options.Copy); err != nil {
			return err
		}
		if held, err = state.AllHeldPaths(ctx, tx); err != nil {
			return err
		}
		if full, err = datapath.FullPaths(ctx, tx); err != nil {
			return err
		}
		lakeID, err = tx.Lake().ID(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Concat(held, full) {
		if moved, inside := r.moved(path); inside {
			r.moves[path] = moved
		}
	}
	there, err := listSizes(ctx, s.Storage, r.To)
	if err != nil {
		return nil, err
	}
	if err := r.compare(ctx, there); err != nil {
		return nil, err
	}
	if err := r.addHeld(ctx, there, held); err != nil {
		return nil, err
	}
	r.CopiedFiles = len(r.transfers)
	r.CopiedBytes = total(r.transfers)
	return r, r.checkTarget(ctx, lakeID, there)
}

func checksumsByPath(ctx context.Context, tx *catalog.Tx, wanted bool) (map[string]string, error) {
	if !wanted {
		return nil, nil
	}
	files, _, err := filesByID(ctx, tx)
	byPath := make(map[string]string, len(files))
	for _, file := range files {
		byPath[file.Path] = file.Checksum
	}
	return byPath, err
}

// moved returns where a path under the old data path is under the new.
func (r *Relocation) moved(path string) (_ string, inside bool) {
	if rest, ok := strings.CutPrefix(path, r.From); ok && !strings.Contains("/"+rest, "/../") {
		return r.To + rest, true
	}
	rest, ok := strings.CutPrefix(storage.Canonical(path)+"/", storage.Canonical(r.From)+"/")
	if !strings.HasSuffix(path, "/") {
		rest = strings.TrimSuffix(rest, "/")
	}
	return r.To + rest, ok
}

// compare sees what the new data path lacks, and takes the lake's files out of there.
func (r *Relocation) compare(ctx context.Context, there sizes) error {
	var lacking []string
	var present []transfer
	for _, path := range r.known.paths() {
		moved, inside := r.moved(path)
		if !inside {
			r.ExternalFiles++
			continue
		}
		r.Files++
		t := transfer{catalog.File{Path: path, Size: r.known[path], Checksum: r.checksums[path]}, moved}
		if size, ok := there[moved]; !ok || size != t.Size {
			lacking = append(lacking, moved)
			r.transfers = append(r.transfers, t)
		} else if r.options.Copy {
			present = append(present, t)
		}
		delete(there, moved)
	}
	damaged, err := differing(ctx, r.session.Storage, present)
	if err != nil {
		return err
	}
	r.transfers = append(r.transfers, damaged...)
	if len(lacking) > 0 && !r.options.Copy {
		return problem.New("%d of the lake's %d files are missing at the new data path or differ in size: %s",
			len(lacking), r.Files, some(lacking)).
			Hint("finish moving them, or add --copy").Kind(problem.ErrUnsound)
	}
	return nil
}

// addHeld is [Relocation.compare] for what only a backup needs, which goes along if it is still there.
func (r *Relocation) addHeld(ctx context.Context, there sizes, held []string) error {
	for _, path := range held {
		moved, inside := r.moves[path]
		lacking := inside && !r.known.has(path) && !there.has(moved)
		delete(there, moved)
		if !lacking || !r.options.Copy {
			continue
		}
		object, err := r.session.Storage.Stat(ctx, path)
		if failure.Of(err) == failure.NotFound {
			continue
		}
		if err != nil {
			return err
		}
		r.transfers = append(r.transfers, transfer{catalog.File{Path: path, Size: object.Size}, moved})
	}
	return nil
}

// checkTarget refuses a place where cleanup would later take someone else's files for orphans.
func (r *Relocation) checkTarget(ctx context.Context, lakeID string, unknown sizes) error {
	marker, err := ownership.ReadMarker(ctx, r.session.Storage, r.To)
	switch {
	case err != nil:
		return err
	case marker != nil && marker.LakeID != lakeID:
		return problem.New("%s is the data path of another lake", r.To).Hint("choose a folder of this lake's own")
	case marker != nil:
		return nil
	}
	r.claim = true
	if r.Files == 0 || r.options.Copy && r.CopiedFiles >= r.Files {
		if foreign := unknown.paths(); len(foreign) > 0 {
			return problem.New("%s already holds other files: %s", r.To, some(foreign)).Hint("choose an empty folder")
		}
	}
	for _, path := range unknown.paths() {
		name := path[strings.LastIndexByte(path, '/')+1:]
		if strings.HasSuffix(name, ".parquet") && !strings.HasPrefix(name, "ducklake-") {
			return problem.New("%s holds Parquet files that are not the lake's, such as %s", r.To, path).
				Hint("give the lake a folder of its own")
		}
	}
	return ownership.CheckOutside(ctx, r.session.Storage, r.To)
}

// Apply copies what is lacking and switches the catalog over. If it is interrupted, a new plan goes on where it stopped.
func (r *Relocation) Apply(ctx context.Context) error {
	s := r.session
	if r.From == r.To {
		return nil
	}
	if !s.Config.Writable {
		return problem.Usage("the lake was opened read-only").Hint("open it with Options.Writable")
	}
	if r.claim {
		if err := ownership.ClaimEmpty(ctx, s.Catalog, s.Storage, r.To); err != nil {
			return err
		}
	}
	if err := copyFiles(ctx, s.Storage, r.transfers, r.options.Progress); err != nil {
		return err
	}
	unchanged := func(tx *catalog.Tx) error { return r.checkUnchanged(ctx, tx) }
	change := datapath.Switch{From: r.From, To: r.To, Moves: r.moves, Check: unchanged}
	if err := change.Apply(ctx, s.Catalog); err != nil {
		return err
	}
	if err := s.Catalog.DetachLake(ctx); err != nil {
		return err
	}
	if err := s.Catalog.Reload(ctx); err != nil {
		return err
	}
	// A marker that came along with the files still names their old place.
	owner, err := ownership.Check(ctx, s.Catalog, s.Storage)
	if err != nil || owner.Refusal != nil || owner.Settled {
		return err
	}
	return owner.Claim(ctx, s.Catalog, s.Storage, owner.LastRun)
}

// checkUnchanged refuses if the plan may have missed a file.
func (r *Relocation) checkUnchanged(ctx context.Context, tx *catalog.Tx) error {
	if err := checkIdle(ctx, tx); err != nil {
		return err
	}
	named, err := namedFiles(ctx, tx)
	if err != nil {
		return err
	}
	for path := range named {
		if !r.known.has(path) {
			return problem.New("a writer has added files meanwhile, so the lake still uses %s", r.From).
				Hint("stop its writers, and run the command again").Kind(problem.ErrConflict)
		}
	}
	return nil
}
