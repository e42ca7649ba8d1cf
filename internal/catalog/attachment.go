package catalog

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/problem"
)

// LakeMode says how the extension attaches the lake. The zero value is the present, writable if the catalog is.
type LakeMode struct {
	ReadOnly bool
	At       Optional // a snapshot to read; implies ReadOnly
	// NoInlining sends even small writes to Parquet, unless the lake's own options say otherwise.
	NoInlining bool
	// Reads, if set, promises that nothing is written, and that nothing else is read.
	Reads *Reads
}

// Reads is what a connection to the lake is for. A twin has the rows of no other tables.
type Reads struct {
	Tables []int64
	// Counts means that their rows are only counted.
	Counts bool
	// SQL is a user's statements, which may read whatever they name.
	SQL []string
}

// Writes reports whether the lake may be written in this mode.
func (m LakeMode) Writes() bool { return !m.ReadOnly && !m.At.Valid && m.Reads == nil }

func (m LakeMode) options() (options []string) {
	if m.At.Valid {
		options = append(options, fmt.Sprint("SNAPSHOT_VERSION ", m.At.V))
	}
	if m.NoInlining {
		options = append(options, "DATA_INLINING_ROW_LIMIT 0")
	}
	return options
}

// CheckExtension refuses work that needs the extension on the lake itself, as all SQL that writes does, if it cannot attach that format.
// instead, unless empty, is another way than a later DuckDB.
func (c *Catalog) CheckExtension(work, instead string) error {
	if c.Settings.Format().ExtensionAttaches() {
		return nil
	}
	hint := "write with " + laterDuckDB + ", for which `lakectl connect` prints the settings"
	if instead != "" {
		hint += "; or " + instead
	}
	return problem.New("%s goes through the built-in DuckDB %s, which cannot write a lake of format %s",
		work, extension.DuckDBVersion, c.Settings.Version).Hint("%s", hint)
}

// laterDuckDB attaches the formats that the embedded one does not.
const laterDuckDB = "DuckDB 2.0 or later"

// AttachLake attaches the lake as [LakeName], through the extension. The
// catalog stays usable. Connections that use the lake must be closed before another mode is asked for.
func (c *Catalog) AttachLake(ctx context.Context, mode LakeMode) error {
	readOnly := mode.ReadOnly || mode.At.Valid || !c.db.Writable
	if err := c.Location.CheckCommits(); err != nil && !readOnly {
		return err
	}
	if err := c.CheckExtension("this work", ""); err != nil {
		return err
	}
	options := mode.options()
	if c.Settings.Retired() == Published {
		options = append(options, "DATA_PATH "+engine.Literal(c.Settings.DataPath), "OVERRIDE_DATA_PATH true")
	}
	c.checkedFormat = ""
	return c.db.AttachLake(ctx, readOnly, options)
}

// NewTwin attaches an empty database for package twin to fill. It lasts as an attached lake does, and the catalog stays usable.
func (c *Catalog) NewTwin(ctx context.Context) error { return c.db.NewTwin(ctx) }

// AttachTwin attaches that database, read-only, as [LakeName].
func (c *Catalog) AttachTwin(ctx context.Context, mode LakeMode) error {
	return c.db.AttachTwin(ctx, mode.options())
}

// DetachLake lets go of the extension's view of the lake, and of the options
// that it read on attaching. The catalog stays usable.
func (c *Catalog) DetachLake(ctx context.Context) error { return c.db.DetachLake(ctx) }

// Attachment describes how another DuckDB attaches this lake.
func (c *Catalog) Attachment() Attachment {
	a := backend.AttachmentOf(c.Location)
	retired := c.Settings.Retired()
	a.ReadOnly = a.ReadOnly || retired != ""
	if c.Location.URL != "" && !c.Location.OnWeb() && retired == "" {
		a.Remarks = append(a.Remarks, "A catalog in a bucket is written only by lakectl. Attach it again after each change.")
	}
	if !c.Settings.Format().ExtensionAttaches() {
		a.Remarks = append(a.Remarks, "This lake has format "+c.Settings.Version+", which needs "+laterDuckDB+".")
	}
	if retired == Published {
		a.Options = append(a.Options, [2]string{"DATA_PATH", c.Settings.DataPath}, [2]string{"OVERRIDE_DATA_PATH", "true"})
	}
	return a
}
