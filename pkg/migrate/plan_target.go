package migrate

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/state"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
)

// lakeView is what planning needs to know of the lake, and what the tables planned so far have claimed.
type lakeView struct {
	dataPath string // canonical
	schemas  map[string]catalog.Schema
	tables   []catalog.Table
	names    map[string]bool // of tables and views
	macros   map[string]bool // once [lakeView.readMacros] has run
	imports  []state.Import
	tags     map[string]bool
	paths    map[string]bool // canonical, of files outside the data path that the catalog names
	folders  storage.Folders
}

func nameKey(schema catalog.SchemaPath, name string) string {
	return engine.FoldName(engine.Ident(schema.With(name)...))
}

func readLake(ctx context.Context, s *session.Session) (*lakeView, error) {
	v := &lakeView{dataPath: storage.Canonical(s.DataPath()), folders: storage.Folders{}}
	return v, s.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		if err := v.readNames(ctx, tx); err != nil {
			return err
		}
		return v.readPaths(ctx, tx)
	})
}

func (v *lakeView) readPaths(ctx context.Context, tx *catalog.Tx) error {
	paths, err := tx.Files().AbsolutePaths(ctx)
	v.paths = map[string]bool{}
	for _, p := range paths {
		v.paths[v.folders.Canonical(p)] = true
	}
	return err
}

func (v *lakeView) readNames(ctx context.Context, tx *catalog.Tx) (err error) {
	if err := tx.State().CheckVersion(ctx); err != nil {
		return err
	}
	if v.tables, err = tx.Tables().At(ctx, catalog.Present); err != nil {
		return err
	}
	if v.imports, err = state.Imports(ctx, tx); err != nil {
		return err
	}
	tags, err := state.Tags(ctx, tx)
	if err != nil {
		return err
	}
	v.tags = map[string]bool{}
	for _, t := range tags {
		v.tags[strings.ToLower(t.Name)] = true
	}
	schemas, err := tx.Schemas().Live(ctx)
	if err != nil {
		return err
	}
	v.schemas, v.names = map[string]catalog.Schema{}, map[string]bool{}
	for _, s := range schemas {
		v.schemas[s.Name.Key()] = s
	}
	for _, t := range v.tables {
		v.names[nameKey(t.Schema, t.Name)] = true
	}
	views, err := tx.Views().Versions(ctx)
	for _, view := range views {
		if view.Covers(catalog.Present) {
			v.names[nameKey(view.Schema, view.Name)] = true
		}
	}
	return err
}

func (v *lakeView) owns(file string) bool {
	return storage.Within(v.dataPath, v.folders.Canonical(file))
}

// claim keeps later tables of the same run from taking what a job has.
func (v *lakeView) claim(j *tableJob) {
	v.names[nameKey(j.table.Schema, j.table.Name)] = true
	v.imports = slices.DeleteFunc(v.imports, func(i state.Import) bool { return j.existing != nil && i.TableID == j.table.ID })
	for _, e := range j.entries {
		if e.transfer == inPlace {
			v.paths[v.folders.Canonical(e.data.Path)] = true
		}
	}
	for _, t := range j.tags {
		v.tags[strings.ToLower(t.Name)] = true
	}
}

// findTarget decides between a new table and one that an earlier run made.
func (j *tableJob) findTarget(ctx context.Context, v *lakeView) error {
	name := nameKey(j.table.Schema, j.table.Name)
	earlier, err := j.findEarlier(ctx, v)
	if err != nil {
		return err
	}
	if earlier != nil {
		j.report.Name = j.table.String()
		return j.session.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
			j.existing, err = readExisting(ctx, tx, *earlier)
			return err
		})
	}
	if v.names[name] {
		return errNameTaken()
	}
	outermost := engine.FoldName(j.table.Schema.Parts()[0])
	if slices.Contains([]string{"information_schema", "pg_catalog"}, outermost) || strings.ContainsRune(name, 0) {
		return problem.New("DuckDB does not allow this name").Hint("choose another with %s or %s", remedy.As, remedy.Schema)
	}
	schema := v.planSchema(j.table.Schema, j.session.DataPath())
	j.table.Schema, j.table.Dir = schema.Name, schema.Dir+folderFor(j.table.Name)
	j.report.Name = j.table.String()
	return nil
}

// findEarlier returns the ledger's entry for this source, if it has one, and makes its table the job's.
func (j *tableJob) findEarlier(ctx context.Context, v *lakeView) (*state.Import, error) {
	name, flatName := nameKey(j.table.Schema, j.table.Name), nameKey(j.flatName.Schema, j.flatName.Name)
	var earlier *state.Import
	for _, entry := range v.imports {
		at := slices.IndexFunc(v.tables, func(t catalog.Table) bool { return t.ID == entry.TableID })
		if at < 0 || entry.Format != j.origin.Format {
			continue
		}
		table := v.tables[at]
		key := nameKey(table.Schema, table.Name)
		same, err := j.isSource(ctx, entry, key == name || key == flatName)
		if err != nil {
			return nil, err
		}
		if !same {
			continue
		}
		if key == name {
			j.table = table
			return &entry, nil
		}
		if key == flatName {
			earlier, j.table = &entry, table
		}
		if j.options.As != "" || j.options.Schema != "" || earlier != nil {
			continue
		}
		// A table that was renamed, or first brought in with --as, is still this source's.
		renamed, err := j.cameFromHere(ctx, entry)
		if err != nil {
			return nil, err
		}
		if renamed {
			earlier, j.table = &entry, table
		}
	}
	return earlier, nil
}

// isSource reports whether a ledger's entry is for this source. named means that its table has the name that is asked for.
func (j *tableJob) isSource(ctx context.Context, entry state.Import, named bool) (bool, error) {
	if entry.Identity == j.origin.Identity || j.origin.Replaceable && entry.Location == j.origin.Location {
		return true, nil
	}
	if !j.origin.Unmanaged || !j.options.Resync || !named {
		return false, nil
	}
	// A folder is known only by its path, so it can have moved only if nothing is left there.
	for _, err := range j.session.Storage.List(ctx, storage.Join(entry.Identity, "")) {
		return false, err
	}
	return true, nil
}

func (j *tableJob) cameFromHere(ctx context.Context, entry state.Import) (same bool, err error) {
	if j.origin.Selects == nil {
		return entry.Location == j.origin.Location, nil
	}
	err = j.session.Catalog.Read(ctx, func(tx *catalog.Tx) error {
		keys, err := state.ImportedFiles(ctx, tx, entry.TableID)
		same = slices.ContainsFunc(slices.Collect(maps.Values(keys)), j.origin.Selects)
		return err
	})
	return same, err
}

func errNameTaken() error {
	return problem.New("the lake already has a table or view of this name, which did not come from this source").
		Hint("choose another name with %s, or another schema with %s; if the table's source has moved here, add %s",
			remedy.As, remedy.Schema, remedy.Resync).
		Kind(problem.ErrConflict)
}

var folderName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,200}$`)

// folderFor names a schema's or table's folder as the extension does.
func folderFor(name string) string {
	if !folderName.MatchString(name) {
		name = uuid.NewString()
	}
	return name + "/"
}

// checkPlaces keeps each system's cleanup away from the other's files.
func (j *tableJob) checkPlaces(v *lakeView) error {
	home := storage.Canonical(j.origin.Location)
	inside := j.origin.Location != "" && storage.Within(v.dataPath, home) ||
		slices.ContainsFunc(j.entries, func(e *fileEntry) bool { return !e.registered && v.owns(e.data.Path) })
	switch {
	case inside && !j.copies:
		return problem.New("the source lies inside the lake's data path %s, where cleanup may delete it", j.session.DataPath()).
			Hint("move the source out of the data path, or pass %s if you no longer need it", remedy.Copy)
	case inside:
		j.note("the source lies inside the lake's data path, where cleanup may delete its files")
	case j.origin.Location != "" && !j.origin.Unmanaged && storage.Within(home, v.dataPath):
		return problem.New("the lake's data path %s lies inside the source, whose own cleanup would delete the lake's files",
			j.session.DataPath()).
			Hint("use a lake whose data path is elsewhere")
	case !j.copies && storage.IsLocal(home) && !storage.IsLocal(v.dataPath) && len(j.entries) > 0:
		j.note("its files stay on this machine's disk, where the lake's other clients may not reach them; "+
			"%s puts them in the data path", remedy.Copy)
	}
	return nil
}
