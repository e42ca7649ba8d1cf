package migrate

import (
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/source/delta"
	"github.com/lakectl/lakectl/internal/source/duckdb"
	"github.com/lakectl/lakectl/internal/source/iceberg"
	"github.com/lakectl/lakectl/internal/source/parquet"
)

// Source names the tables to bring in. It is an [Iceberg], a [Delta], a [Parquet] or a [DuckDB].
type Source interface {
	isEmpty() bool
	reader() foreign.Source
}

// Iceberg names Apache Iceberg tables, of format versions 1 to 3.
type Iceberg struct {
	// Tables are metadata files, table folders or warehouse folders. With a
	// Catalog they are names such as "sales.orders", "sales.*" or "*", and none means all.
	Tables []string
	// Catalog is "rest:URL", "glue:" or "sql:URI", or empty.
	Catalog string
	// Properties configure the catalog, by Iceberg's names: warehouse, token, credential, and so on.
	Properties map[string]string
	// Rewrites say where files are now that lie outside a moved table's folder.
	Rewrites []PathRewrite
}

// PathRewrite replaces the folder Old with New in every path that an Iceberg table states.
type PathRewrite struct{ Old, New string }

func (s Iceberg) isEmpty() bool { return len(s.Tables) == 0 && s.Catalog == "" }

func (s Iceberg) reader() foreign.Source {
	source := iceberg.Source{Tables: s.Tables, Catalog: s.Catalog, Properties: s.Properties}
	for _, rewrite := range s.Rewrites {
		source.Rewrites = append(source.Rewrites, iceberg.Rewrite(rewrite))
	}
	return source
}

// Delta names Delta Lake tables.
type Delta struct {
	// Tables are table folders, or folders with tables below them, on disk or in a bucket.
	Tables []string
}

func (s Delta) isEmpty() bool          { return len(s.Tables) == 0 }
func (s Delta) reader() foreign.Source { return delta.Source(s) }

// Parquet names folders of Parquet files. Folders named key=value become partition columns.
type Parquet struct {
	// Tables are folders or globs, each of which is one table. Plain files, as a shell leaves of a glob, together make one more.
	Tables []string
	// KeepVanished says that files are removed once they are copied, so that new ones beside them replace no rows.
	KeepVanished bool
}

func (s Parquet) isEmpty() bool          { return len(s.Tables) == 0 }
func (s Parquet) reader() foreign.Source { return parquet.Source(s) }

// DuckDB names DuckDB databases, whose schemas, tables, views and macros are copied.
type DuckDB struct {
	// Files stay open, read-only, until the lake is closed.
	Files []string
}

func (s DuckDB) isEmpty() bool          { return len(s.Files) == 0 }
func (s DuckDB) reader() foreign.Source { return duckdb.Source(s) }

// env is what a source may use of the lake's session.
func (m *migration) env() foreign.Env {
	s := m.session
	return foreign.Env{Storage: s.Storage, DuckDB: s, EngineConfig: s.Config.Engine, DataPath: s.DataPath()}
}
