package migrate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/secret"
	"github.com/lakectl/lakectl/internal/tablename"
)

func (m *migration) format() catalog.Format { return m.session.Catalog.Settings.Format() }

// checkNames refuses the options' names that the lake's format has no place for.
func (m *migration) checkNames() error {
	schema := m.options.Schema
	malformed := slices.Contains(engine.SplitIdent(schema), "") || strings.Count(schema, `"`)%2 != 0
	if schema != "" && malformed && m.format().NestsSchemas() {
		return problem.Usage("%q is not a schema's name", secret.Mask(schema)).
			Hint(`write it as schema or parent.schema, with "double quotes" around a part that has a dot`)
	}
	if m.options.As == "" {
		return nil
	}
	_, _, err := tablename.SplitNew(m.options.As, m.format())
	return err
}

// nameFor is what a lake calls a table, by whether its schemas nest.
func (o *Options) nameFor(f foreign.Found, nests bool) catalog.Table {
	table := catalog.Table{Schema: catalog.MainSchema, Name: f.Name}
	switch {
	case o.Schema != "" && nests:
		table.Schema = catalog.SchemaOf(engine.SplitIdent(o.Schema)...)
	case o.Schema != "":
		table.Schema = catalog.SchemaOf(o.Schema)
	case o.As != "" || strings.Join(f.Namespace, "") == "":
	case nests:
		table.Schema = catalog.SchemaOf(f.Namespace...)
	default:
		table.Schema = catalog.SchemaOf(strings.Join(f.Namespace, "_"))
	}
	if o.As != "" {
		schema, name, _ := tablename.Split(o.As) // checked already
		table.Schema, table.Name = cmp.Or(schema, table.Schema), name
	}
	return table
}

// planSchema returns the lake's schema of a path, or the one that is to be made there, after any parents that are missing.
func (v *lakeView) planSchema(path catalog.SchemaPath, dataPath string) catalog.Schema {
	if schema, exists := v.schemas[path.Key()]; exists {
		return schema
	}
	if parent, name := path.Split(); parent != "" {
		path = catalog.SchemaOf(v.planSchema(parent, dataPath).Name.With(name)...)
	}
	// A nested schema's folder lies beside its parent's. Its flat name is no folder's, so it gets a UUID, as from the extension.
	schema := catalog.Schema{Name: path, Dir: dataPath + folderFor(path.Flat())}
	v.schemas[path.Key()] = schema
	return schema
}

// ensureSchema returns the lake's schema of a path. It makes those that are missing as they were planned.
func (m *migration) ensureSchema(c *catalog.Commit, view *lakeView, path catalog.SchemaPath) catalog.Schema {
	if schema, exists := view.schemas[path.Key()]; exists {
		return schema
	}
	var in *catalog.Schema
	parent, name := path.Split()
	if parent != "" {
		in = new(m.ensureSchema(c, view, parent))
	}
	schema := c.Definitions().CreateSchema(in, name, m.planned.planSchema(path, m.session.DataPath()).Dir)
	view.schemas[path.Key()] = schema
	return schema
}
