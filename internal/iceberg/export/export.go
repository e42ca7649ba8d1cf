// Package export writes Iceberg metadata over a lake's own files, and copies only what Iceberg cannot read in place.
package export

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/tablename"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Options say what to export, and where to.
type Options struct {
	Tables []string
	// To is a folder outside the lake's data path. Each table goes to To/SCHEMA/TABLE.
	To string
	// At defaults to the present.
	At *ducklake.Point
	// Register is "rest:URL", or empty. Properties configure that catalog, by Iceberg's names.
	Register   string
	Properties map[string]string
	// Decrypt allows the export of an encrypted table, whose rows are written in the clear.
	Decrypt bool
}

// Report says what an export would write, or has written.
type Report struct {
	Snapshot int64   `json:"snapshot_id"`
	Tables   []Table `json:"tables"`
}

// plan is the work for all tables.
type plan struct {
	session  *session.Session
	options  Options
	snapshot int64
	tables   []*exporter
	applied  bool
}

// Table is one table's part in an export.
type Table struct {
	Name string `json:"table"`
	// Status is "exported", "up_to_date" or "failed".
	Status   string `json:"status"`
	Location string `json:"location"`
	Metadata string `json:"metadata_file"`
	Rows     int64  `json:"rows"`
	// Files are all data files of the Iceberg snapshot. CopiedFiles and DeleteFiles are those that this run writes.
	Files       int      `json:"files"`
	CopiedFiles int      `json:"copied_files"`
	DeleteFiles int      `json:"delete_files"`
	Notes       []string `json:"notes"`
	Error       string   `json:"error,omitempty"`
	Hint        string   `json:"hint,omitempty"`
}

func (x *exporter) fail(err error) {
	x.err = err
	x.report.Status = "failed"
	x.report.Error, x.report.Hint = err.Error(), problem.HintOf(err)
}

// Plan reads the lake and any earlier export, and changes neither. A table that
// cannot be exported fails alone: the plan's reports show it, and come with an error.
func Plan(ctx context.Context, lake *ducklake.Lake, options Options) (ducklake.Plan[Report], error) {
	to, err := storage.Absolute(options.To)
	switch {
	case err != nil:
		return nil, err
	case options.To == "" || len(options.Tables) == 0:
		return nil, problem.Usage("an export needs tables and a folder").Hint("name the tables, and the folder with --to")
	case options.Register != "" && !strings.HasPrefix(options.Register, "rest:"):
		return nil, problem.Usage("tables can be registered only in a REST catalog").Hint("give --register as rest:URL")
	}
	p := &plan{session: session.Of(lake), options: options}
	var tables []catalog.Table
	err = p.session.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		tables, err = p.findTables(ctx, tx)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, table := range tables {
		x := &exporter{plan: p, table: table, to: to}
		x.report = Table{Name: table.String(), Location: locationOf(to, table.Schema, table.Name)}
		p.tables = append(p.tables, x)
		err := x.prepare(ctx)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			x.fail(err)
		}
	}
	return p, nil
}

// findTables settles the snapshot to export, and returns the named tables at it.
func (p *plan) findTables(ctx context.Context, tx *catalog.Tx) ([]catalog.Table, error) {
	latest, err := tx.Snapshots().Latest(ctx)
	if err != nil {
		return nil, err
	}
	p.snapshot = latest.ID
	if p.options.At != nil {
		p.snapshot = p.options.At.ID
	}
	var tables []catalog.Table
	for _, name := range p.options.Tables {
		table, err := tablename.Find(ctx, tx, name, p.snapshot)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(tables, table) {
			tables = append(tables, table)
		}
	}
	return tables, nil
}

// locationOf escapes only what could lead out of the folder or be misread in a URL.
// A nested schema gets one folder, a__b, since a/b may be that of a table.
func locationOf(to string, schema catalog.SchemaPath, table string) string {
	for _, name := range []string{strings.Join(schema.Parts(), "__"), table} {
		if strings.ContainsAny(name, `/\?#%:*[`) || strings.HasPrefix(name, ".") {
			name = strings.NewReplacer(".", "_2E", "%", "_").Replace(url.QueryEscape(name))
		}
		to = storage.Join(to, name)
	}
	return to
}

// Apply holds the lake's files back from cleanup, and then writes each table. It returns [Export.Err].
func (p *plan) Preview(context.Context) (*Report, error) { return p.result() }

func (p *plan) Apply(ctx context.Context) (*Report, error) {
	for _, x := range p.tables {
		if p.applied || x.err != nil {
			continue
		}
		if err := x.apply(ctx); err != nil {
			x.fail(err)
		}
	}
	p.applied = true
	report, failures := p.result()
	return report, cmp.Or(ctx.Err(), failures)
}

// apply holds the lake's files back from cleanup, and then writes the table.
func (x *exporter) apply(ctx context.Context) error {
	if err := x.hold(ctx); err != nil {
		return err
	}
	if x.report.Status == "exported" {
		if err := x.record(ctx); err != nil {
			return err
		}
		if err := x.write(ctx); err != nil {
			return err
		}
	}
	if err := x.writeHint(ctx); err != nil {
		return err
	}
	if x.options.Register == "" {
		return nil
	}
	return x.register(ctx)
}

// result returns a report that later work leaves alone, and an error that names the tables which have failed.
func (p *plan) result() (*Report, error) {
	report := &Report{Snapshot: p.snapshot}
	var failures problem.Failures
	for _, x := range p.tables {
		table := x.report
		table.Notes = append([]string{}, table.Notes...)
		report.Tables = append(report.Tables, table)
		failures.Add(table.Name, x.err)
	}
	return report, failures.Err()
}
