package catalog

import (
	"context"
	"fmt"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/engine"
)

// LakeMode says how the extension attaches the lake. The zero value is the present, writable if the catalog is.
type LakeMode struct {
	ReadOnly bool
	At       Optional // a snapshot to read; implies ReadOnly
	// NoInlining sends even small writes to Parquet, unless the lake's own options say otherwise.
	NoInlining bool
}

// AttachLake attaches the lake as [LakeName], through the extension. The
// catalog stays usable. Connections that use the lake must be closed before another mode is asked for.
func (c *Catalog) AttachLake(ctx context.Context, mode LakeMode) error {
	readOnly := mode.ReadOnly || mode.At.Valid || !c.db.Writable
	if err := c.Location.CheckCommits(); err != nil && !readOnly {
		return err
	}
	var options []string
	if mode.At.Valid {
		options = append(options, fmt.Sprint("SNAPSHOT_VERSION ", mode.At.V))
	}
	if c.Settings.Retired() == Published {
		options = append(options, "DATA_PATH "+engine.Literal(c.Settings.DataPath), "OVERRIDE_DATA_PATH true")
	}
	if mode.NoInlining {
		options = append(options, "DATA_INLINING_ROW_LIMIT 0")
	}
	return c.db.AttachLake(ctx, readOnly, options)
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
	if retired == Published {
		a.Options = append(a.Options, [2]string{"DATA_PATH", c.Settings.DataPath}, [2]string{"OVERRIDE_DATA_PATH", "true"})
	}
	return a
}
