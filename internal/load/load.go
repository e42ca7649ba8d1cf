// Package load brings CSV, JSON, workbooks and Parquet files into a table, as one snapshot or not at all.
//
// [NewPlan] reads and checks every value and changes nothing; [Plan.Apply] commits.
// A value that its column cannot hold exactly is an error that names its line.
package load

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/tabular"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// Mode says what becomes of the rows that a table has.
type Mode string

// The modes. The zero Mode creates an absent table and appends to one that exists.
const (
	// Create fails if the table exists.
	Create Mode = "create"
	// Append fails if the table does not exist.
	Append Mode = "append"
	// Replace deletes the table's rows, and keeps its columns, settings and history. It creates an absent table.
	Replace Mode = "replace"
	// Upsert updates the rows whose key is in the files, and inserts the rest. It creates an absent table.
	Upsert Mode = "upsert"
)

// Request says what to load.
type Request struct {
	// Table is NAME or SCHEMA.NAME, quoted as in SQL.
	Table string
	// Sources are paths, folders, globs or URLs, or "-" for Stdin.
	Sources []string
	Stdin   io.Reader
	Mode    Mode
	// Key names the columns that identify a row, for Upsert.
	Key []string
	// LatestBy names the column whose greatest value marks the row to take of several with one key.
	LatestBy string
	// DeleteWhen is a condition on the input's rows. An Upsert deletes the keys of those that meet it.
	DeleteWhen string
	// DeleteMissing has an Upsert delete the rows whose keys the input lacks.
	DeleteMissing bool
	// Where limits a Replace to the rows that meet a condition, as all of the input's must.
	Where string
	// Once skips the files that the table has already. Without it they cannot be appended, unless Again is set.
	Once, Again bool
	// Rejects is a local file to which bad rows are added, so that the others can be loaded.
	Rejects string
	// Assert are queries that must return no row before the commit.
	Assert []string
	// PartitionBy and SortBy are SQL expressions. They apply when the table is created.
	// In PartitionBy, month, day and hour mean those of the calendar: day(c) stands for year(c), month(c), day(c).
	PartitionBy, SortBy []string
	// Types gives new columns a SQL type other than the one their values suggest.
	Types map[string]string
	// A column that the table lacks is an error, unless one of these is set.
	AddColumns, IgnoreExtraColumns bool
	Author, Message                string
	Text                           TextOptions
}

// TextOptions settle what a CSV or JSON file leaves open. The zero value of each asks for detection.
type TextOptions struct {
	// Format is csv or json.
	Format string
	// Encoding is a name such as windows-1252. Without one, a file is UTF-8 or what its byte order mark says.
	Encoding string
	// Delimiter is one ASCII character, or "tab".
	Delimiter string
	// Header says whether the first row names the columns. Without one, values go to the table's columns in order.
	Header *bool
	// UnitsRow says whether the row below the header holds units, and is to be left out.
	UnitsRow *bool
	// Quoted says whether a value may stand in double quotes, which a file of tab-separated values can leave open.
	Quoted *bool
	// Skip is the number of lines above the header, SkipFooter that of rows below the data.
	Skip, SkipFooter *int
	// Decimal is "." or ",".
	Decimal string
	// DateOrder is dmy, mdy or ymd.
	DateOrder string
	// SerialDates is 1900 or 1904. It reads numbers in date columns as a spreadsheet's days since that year.
	SerialDates int
	// Nulls are further spellings of a missing value.
	Nulls []string
	// Sheet is the one to read of a workbook.
	Sheet string
}

// Plan is a load whose input has been read and checked. Close it to remove its temporary files.
type Plan struct {
	Table        string   `json:"table"`
	Mode         Mode     `json:"mode"`
	CreatesTable bool     `json:"creates_table"`
	Rows         int64    `json:"rows"`
	Files        []File   `json:"files"`
	Columns      []Column `json:"columns"`
	// Notes tell of choices that the user may not expect, such as a title that was left out.
	Notes   []string  `json:"notes"`
	Skipped []Skipped `json:"skipped_files"`
	// Rejected counts the bad rows that go to the rejects file, which Rows does not. BadRows are the first of them.
	Rejected int64    `json:"rows_rejected"`
	BadRows  []BadRow `json:"bad_rows"`

	session *session.Session
	request Request
	target  target
	scratch string
	leases  *leases
	isTrial bool
	// partitionBy is the request's, with each part of a date completed.
	partitionBy []string

	// listed has what a listing of a folder said of its files.
	listed map[string]storage.Object
	// inputs match Files.
	inputs []*input
	// text is nil for Parquet. inPlace means that its rows come from the files themselves.
	text    *tabular.Table
	inPlace bool
	sets    []rowSet
	// parallel is [tabular.Rows.Parallel] of the only set.
	parallel string
	// read has Columns, and those that only --latest-by and --delete-when look at.
	read     []Column
	keys     []Column
	latestBy Column
}

// File is one input. Its path shows no secret.
type File struct {
	Path   string `json:"path"`
	Rows   int64  `json:"rows"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Column is a column that the files fill.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// New means that the load creates the column.
	New bool `json:"new"`

	// value is SQL over a [rowSet], and valueType its type. That is "" for text that has been checked to lose nothing.
	value, valueType string
	required         bool
	// inferred means that the type was chosen for the values, and so may not round them.
	inferred bool
	// unstored means that the table lacks the column, and does not get it.
	unstored bool
	// text is where the values are, unless they are in Parquet.
	text *tabular.Column
}

func (p *Plan) addColumn(c Column) {
	p.read = append(p.read, c)
	if !c.unstored {
		p.Columns = append(p.Columns, c)
	}
}

// NewPlan reads the sources, and checks them against the table. The lake may be read-only.
// On a writable one, other loads of the same files wait until the plan is closed.
func NewPlan(ctx context.Context, lake *ducklake.Lake, request Request) (*Plan, error) {
	if err := request.Validate(); err != nil {
		return nil, err
	}
	p := &Plan{session: session.Of(lake), request: request, listed: map[string]storage.Object{}}
	p.Files, p.Columns, p.Notes, p.Skipped, p.BadRows = []File{}, []Column{}, []string{}, []Skipped{}, []BadRow{}
	var err error
	if p.scratch, err = os.MkdirTemp(p.session.Config.Engine.TempDir, "lakectl-load-"); err != nil {
		return nil, problem.New("cannot make a temporary folder: %v", err).Hint("name another place with --temp-dir").Because(err)
	}
	if err := p.prepare(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Plan) prepare(ctx context.Context) error {
	if err := p.session.Catalog.Location.CheckCommits(); err != nil {
		return err
	}
	if err := p.session.Catalog.CheckExtension("a load", "make a new table of Parquet files with `lakectl migrate parquet`"); err != nil {
		return err
	}
	if err := p.session.CheckDataPath(ctx, true); err != nil {
		return err
	}
	if err := p.findTarget(ctx); err != nil {
		return err
	}
	if err := p.gather(ctx); err != nil || len(p.inputs) == 0 {
		return err
	}
	conn, err := p.session.Engine.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := p.normaliseTypes(ctx, conn); err != nil {
		return err
	}
	if err := p.readAndDigest(ctx, conn); err != nil {
		return err
	}
	for i, in := range p.inputs {
		p.Files[i].SHA256 = in.record.SHA256
		p.Rows += p.Files[i].Rows
	}
	if p.Rows > 0 && len(p.Columns) == 0 {
		return p.errNoColumn()
	}
	if p.Rows == 0 && p.request.needsAllFiles() && !p.CreatesTable {
		return problem.New("the input has no rows, so the load would only delete rows of %s", p.Table).
			Hint("check the export; to delete them, use `lakectl exec` and DELETE")
	}
	p.planPartitions()
	if err := p.checkNames(); err != nil {
		return err
	}
	return p.check(ctx, conn)
}

// gather finds, fetches and unpacks the files that are to be loaded.
func (p *Plan) gather(ctx context.Context) error {
	inputs, err := p.expand(ctx)
	if err != nil {
		return err
	}
	if err := p.checkRejects(inputs); err != nil || len(inputs) == 0 {
		return err
	}
	if p.inputs, err = p.fetchNew(ctx, inputs); err != nil {
		return err
	}
	for _, in := range p.inputs {
		p.Files = append(p.Files, File{Path: in.Name, Size: in.record.Size})
	}
	return eachInput(ctx, p.inputs, p.unpack)
}

// readAndDigest does both at once, since a digest can use only one core.
func (p *Plan) readAndDigest(ctx context.Context, conn *engine.Conn) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return eachInput(ctx, p.inputs, p.digest) })
	group.Go(func() error { return p.readInputs(ctx, conn) })
	return group.Wait()
}

func (p *Plan) readInputs(ctx context.Context, conn *engine.Conn) error {
	first := p.inputs[0]
	other := slices.IndexFunc(p.inputs, func(in *input) bool { return in.parquet != first.parquet })
	switch {
	case other >= 0:
		return problem.Usage("one of %s and %s is Parquet and the other is not", first.Name, p.inputs[other].Name).
			Hint("load each kind on its own")
	case first.parquet:
		return p.readParquet(ctx, conn)
	}
	return p.readText(ctx, conn)
}

// Close removes the plan's temporary files, and lets other loads of its files go on.
func (p *Plan) Close() error {
	p.leases.release(p.session.Catalog)
	p.leases = nil
	return os.RemoveAll(p.scratch)
}
