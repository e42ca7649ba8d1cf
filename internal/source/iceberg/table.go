package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

// table reads one metadata file's table.
type table struct {
	store    *storage.Client
	path     string
	meta     *metadata.Table
	ancestry []metadata.Snapshot
	paths    *locator

	projections sync.Map // of Avro schemas

	out     *foreign.Table
	misread string // what the reference reader is known to get wrong
	schemas map[int][]foreign.Column
	specs   map[int]*partitioning
	shapes  map[[2]int]*foreign.Shape
}

func (s Source) open(ctx context.Context, store *storage.Client, path string, meta *metadata.Table) (foreign.Reader, error) {
	ancestry, err := meta.Ancestry(path)
	if err != nil {
		return nil, err
	}
	meta.SetTimes(ancestry)
	paths, err := newLocator(ctx, store, meta, ancestry, path, s.Rewrites)
	return &table{store: store, path: path, meta: meta, ancestry: ancestry, paths: paths}, err
}

func (t *table) Origin() foreign.Origin {
	return foreign.Origin{Format: "iceberg", Identity: cmp.Or(t.meta.UUID, metadata.NormalPath(t.meta.Location)), Location: t.paths.home}
}

func (t *table) Read(ctx context.Context, request foreign.Request) (*foreign.Table, error) {
	t.out = &foreign.Table{LastColumnID: t.meta.LastColumnID, Tags: map[string]string{}}
	if err := t.readSchemas(request.Epochs); err != nil {
		return nil, metadata.Corrupt(t.path, "%v", err)
	}
	ancestry, err := t.wanted(request)
	if err != nil {
		return nil, err
	}
	versions := make([]foreign.Version, len(ancestry), len(ancestry)+1)
	for i, s := range ancestry {
		if s.KeyID != "" {
			return nil, problem.New("the table is encrypted by Iceberg").Hint("rewrite it without encryption")
		}
		versions[i] = foreign.Version{ID: strconv.FormatInt(s.ID, 10), Time: s.Time, Operation: s.Summary.Get("operation")}
	}
	written, err := t.readContents(ctx, request, ancestry, versions)
	if err != nil {
		return nil, err
	}
	// A snapshot does not record the spec of its time, but the files that it wrote do.
	specID := t.meta.SpecID
	for i, s := range ancestry {
		if id, ok := written[i]; ok {
			specID = id
		}
		schemaID := *t.meta.SchemaID
		if s.SchemaID != nil && t.schemas[*s.SchemaID] != nil {
			schemaID = *s.SchemaID
		}
		versions[i].Shape = t.shape(schemaID, specID)
	}
	present := foreign.Version{Time: time.UnixMilli(t.meta.LastUpdated).UTC(), Shape: t.shape(*t.meta.SchemaID, t.meta.SpecID)}
	versions = append(versions, present)
	t.out.Versions = versions
	t.noteLosses()
	t.out.Reference = t.referenceReader()
	return t.out, nil
}

// readContents finds the files of the snapshots. If there are none, it gives the current
// files where those of earlier runs must be bound again: schemas and name mappings change without a commit.
func (t *table) readContents(
	ctx context.Context, request foreign.Request, ancestry []metadata.Snapshot, versions []foreign.Version,
) (map[int]int, error) {
	mapping := foreign.Digest(t.meta.Properties.Get(nameMappingProperty))
	t.out.Memo = fmt.Sprint(mapping, " ", *t.meta.SchemaID)
	t.out.Remapped = request.After != nil && !strings.HasPrefix(request.After.Memo, mapping)
	if t.out.Unchanged && request.After.Memo == t.out.Memo && !request.Resync {
		t.out.Additive = true
		return nil, nil
	}
	if t.out.Unchanged {
		ancestry, versions = t.ancestry[len(t.ancestry)-1:], make([]foreign.Version, 1)
	}
	contents, err := t.replay(ctx, ancestry, versions)
	if err != nil {
		return nil, err
	}
	if t.out.Unchanged && versions[0].Unusable != nil {
		return nil, versions[0].Unusable
	}
	return t.addContents(contents)
}

const nameMappingProperty = "schema.name-mapping.default"

func (t *table) readSchemas(epochs bool) error {
	var mapping []mappedField
	if text := t.meta.Properties.Get(nameMappingProperty); text != "" {
		if err := json.Unmarshal([]byte(text), &mapping); err != nil {
			return fmt.Errorf("its name mapping is not valid: %w", err)
		}
	}
	if err := t.convertSchemas(mapping); err != nil {
		return err
	}
	if contradicts(mapping, t.out.Columns, t.out.Columns) {
		t.out.Note("the name mapping contradicts the schema, so files without field ids are matched by the schema's own names")
		t.misread = "a table whose name mapping contradicts its schema"
		if err := t.convertSchemas(nil); err != nil {
			return err
		}
	}
	t.specs, t.shapes = map[int]*partitioning{}, map[[2]int]*foreign.Shape{}
	for _, s := range t.meta.Specs {
		t.specs[s.ID] = newPartitioning(s, t.out.Columns, epochs)
	}
	if t.schemas[*t.meta.SchemaID] == nil || t.specs[t.meta.SpecID] == nil {
		return fmt.Errorf("it lacks its current schema %d or its partition spec %d", *t.meta.SchemaID, t.meta.SpecID)
	}
	return nil
}

func (t *table) convertSchemas(mapping []mappedField) error {
	c := converter{aliases: aliasesOf(mapping), note: t.out.Note}
	t.schemas, t.out.Columns = map[int][]foreign.Column{}, nil
	for _, s := range t.meta.Schemas {
		columns, err := c.columns(s.Fields, 0)
		if err != nil {
			return err
		}
		t.schemas[s.ID] = columns
		t.out.Columns = foreign.Union(columns, t.out.Columns)
		if s.ID == *t.meta.SchemaID && len(s.Identifier) > 0 {
			t.out.Note("the identifier fields are dropped, since DuckLake has no keys")
		}
	}
	t.out.Columns = foreign.Union(t.schemas[*t.meta.SchemaID], t.out.Columns)
	return nil
}

// wanted returns the snapshots to import.
func (t *table) wanted(request foreign.Request) ([]metadata.Snapshot, error) {
	ancestry := t.ancestry
	if after := request.After; after != nil && after.Version != "" {
		at := slices.IndexFunc(ancestry, func(s metadata.Snapshot) bool { return strconv.FormatInt(s.ID, 10) == after.Version })
		switch {
		case at >= 0:
			ancestry = ancestry[at+1:]
			t.out.Unchanged = len(ancestry) == 0
		case len(ancestry) > 0 && ancestry[0].Parent != nil && strconv.FormatInt(*ancestry[0].Parent, 10) == after.Version:
		case len(ancestry) > 0 && ancestry[0].Time.After(after.Time):
			t.out.Note("the history no longer reaches back to snapshot %s, the last one imported; "+
				"all changes up to snapshot %d arrive as one", after.Version, ancestry[0].ID)
		case request.Resync:
			ancestry = ancestry[max(0, len(ancestry)-1):]
		default:
			return nil, foreign.RolledBack("snapshot " + after.Version)
		}
	}
	if request.Newest > 0 {
		ancestry = ancestry[max(0, len(ancestry)-request.Newest):]
	}
	return ancestry, nil
}

// addContents hands over each file once for each of its lives, and returns the newest spec of the files that each version added.
func (t *table) addContents(contents []*content) (_ map[int]int, err error) {
	written := map[int]int{}
	index := fileIndex{}
	for _, c := range contents {
		for _, life := range c.presence.lives() {
			if c.delete != nil {
				d := *c.delete
				d.Life = life
				t.out.Deletes = append(t.out.Deletes, &d)
				continue
			}
			f := *c.file
			f.Life = life
			t.out.Files = append(t.out.Files, &f)
			written[life.Begin] = max(written[life.Begin], c.spec)
			index[c.key[:strings.LastIndexByte(c.key, '@')]] = f.Path
		}
	}
	t.out.Locate = func(stated string) (string, error) { return t.target(index, stated) }
	for _, d := range t.out.Deletes {
		if d.Kind != foreign.Vector {
			continue
		}
		if d.Target, err = t.out.Locate(d.Target); err != nil {
			return nil, err
		}
	}
	return written, nil
}

// target returns the data file that a delete applies to, or "". Iceberg demands the same path. But tools
// that move a table often leave the old paths in its delete files, so a table that has moved leaves a doubt.
func (t *table) target(index fileIndex, stated string) (string, error) {
	if path := index.find(t.paths, stated); path != "" {
		return path, nil
	}
	folder := index.lookalike(t.paths, stated)
	switch {
	case folder == "":
	case t.paths.moved:
		return "", problem.New("a delete names %s, which is not in the table, "+
			"although a file below the table's folder has the same name", stated).
			Hint("if the table was once at %[1]s, pass %[3]s %[1]s=%[2]s; if not, pass %[3]s %[1]s=%[1]s",
				folder, t.paths.home, remedy.RewritePath)
	default:
		t.out.Note("deletes that name files in %[1]s delete nothing, as in Iceberg; "+
			"if the table was moved from there, %[3]s %[1]s=%[2]s applies them", folder, t.paths.home, remedy.RewritePath)
	}
	return "", nil
}

func (t *table) shape(schemaID, specID int) *foreign.Shape {
	if shape := t.shapes[[2]int{schemaID, specID}]; shape != nil {
		return shape
	}
	shape := &foreign.Shape{Columns: t.schemas[schemaID], Comment: t.meta.Properties.Get("comment")}
	shape.Partition = slices.DeleteFunc(slices.Clone(t.specs[specID].keys), func(key catalog.PartitionKey) bool {
		_, found := foreign.Find(shape.Columns, key.ColumnID)
		return !found
	})
	for _, lost := range t.specs[specID].lost {
		t.out.Note("partitioning by %s is dropped, since DuckLake has no equal; the rows are not affected", lost)
	}
	for _, order := range t.meta.SortOrders {
		if order.ID != t.meta.SortOrderID {
			continue
		}
		var whole bool
		shape.Sort, whole = sortKeys(order, shape.Columns)
		if !whole && schemaID == *t.meta.SchemaID {
			t.out.Note("the sort order keeps %d of its %d keys, since DuckLake has no equal for the next",
				len(shape.Sort), len(order.Fields))
		}
	}
	t.shapes[[2]int{schemaID, specID}] = shape
	return shape
}

func (t *table) noteLosses() {
	for _, name := range slices.Sorted(maps.Keys(t.meta.Refs)) {
		if r := t.meta.Refs[name]; r.Type == "tag" {
			t.out.Tags[name] = strconv.FormatInt(r.Snapshot, 10)
		} else if name != "main" {
			t.out.Note("branch %q is not imported, since a lake has one line of history", name)
		}
	}
	if others := len(t.meta.Snapshots) - len(t.ancestry); others > 0 {
		t.out.Note("snapshots that are not ancestors of the current one are left out (%d)", others)
	}
	if t.paths.moved {
		t.out.Note("the table was written at %s and is read from %s", t.meta.Location, t.paths.home)
	}
}
