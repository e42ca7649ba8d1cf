package load

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/secret"
	"github.com/lakectl/lakectl/internal/sqltext"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/tablename"
	"github.com/lakectl/lakectl/internal/tabular"
)

// Validate finds the mistakes that show without a lake. [NewPlan] calls it too.
func (r Request) Validate() error {
	if _, _, err := r.tableName(); err != nil {
		return err
	}
	switch {
	case len(r.Sources) == 0:
		return problem.Usage("there is nothing to load").Hint("name a file, or - for standard input")
	case !slices.Contains([]Mode{"", Create, Append, Replace, Upsert}, r.Mode):
		return problem.Usage("unknown mode %q", r.Mode).Hint("use create, append, replace or upsert")
	case r.Mode == Upsert && len(r.Key) == 0:
		return problem.Usage("an upsert needs a key").Hint("name the columns that identify a row with --key")
	case r.Mode != Upsert && len(r.Key) > 0:
		return problem.Usage("--key is only for an upsert").Hint("add --mode upsert")
	case r.Mode != Upsert && (r.LatestBy != "" || r.DeleteWhen != "" || r.DeleteMissing):
		return problem.Usage("--latest-by, --delete-when and --delete-missing are only for an upsert").Hint("add --mode upsert and --key")
	case r.Mode != Replace && r.Where != "":
		return problem.Usage("--where is only for a replace").Hint("add --mode replace")
	case r.Once && r.Again:
		return problem.Usage("--once and --again contradict each other").Hint("give only one")
	case r.Rejects == standardInput || !storage.IsLocal(r.Rejects):
		return problem.Usage("--rejects needs a local file").Hint("give a path such as rejects.csv")
	case r.AddColumns && r.IgnoreExtraColumns:
		return problem.Usage("--add-columns and --ignore-extra-columns contradict each other").Hint("give only one")
	}
	for _, expression := range slices.Concat(r.PartitionBy, r.SortBy) {
		if err := checkFragment(expression); err != nil {
			return err
		}
	}
	for _, condition := range []string{r.Where, r.DeleteWhen} {
		if err := checkFragment(cmp.Or(condition, "true")); err != nil {
			return err
		}
	}
	if err := guard.CheckAssertions(r.Assert); err != nil {
		return err
	}
	_, err := r.Text.options()
	return err
}

// looksAt reports whether --latest-by or --delete-when names a column, which the table then need not have.
func (r Request) looksAt(column string) bool {
	names := func(token sqltext.Token) bool { return token.IsName() && engine.SameName(token.Text, column) }
	return spells(r.LatestBy, column) || slices.ContainsFunc(sqltext.Scan(r.DeleteWhen), names)
}

// checkFragment makes sure that SQL from a flag stays within the parentheses it is put in.
func checkFragment(sql string) error {
	if !sqltext.IsFragment(sql) {
		return problem.Usage("%q is not a SQL expression or type", sql).Hint("check its quotes and parentheses")
	}
	return nil
}

func (r Request) tableName() (schema catalog.SchemaPath, name string, err error) {
	ext := strings.ToLower(path.Ext(r.Table))
	if formats[ext] != "" || ext == ".parquet" || ext == ".xlsx" || ext == ".gz" {
		return "", "", problem.Usage("%s looks like a file, not a table", secret.Mask(r.Table)).
			Hint("name the table first: lakectl load TABLE FILE...")
	}
	schema, name, err = tablename.SplitNew(r.Table, catalog.CreatedFormat)
	return cmp.Or(schema, catalog.MainSchema), name, err
}

func (o TextOptions) options() (tabular.Options, error) {
	options := tabular.Options{
		Encoding: o.Encoding, Header: o.Header, UnitsRow: o.UnitsRow, Quoted: o.Quoted, Skip: o.Skip, SkipFooter: o.SkipFooter,
		DateOrder: o.DateOrder, SerialDates: o.SerialDates, Nulls: o.Nulls, Sheet: o.Sheet,
	}
	if o.Delimiter == "tab" || o.Delimiter == `\t` {
		o.Delimiter = "\t"
	}
	const maxFooter = 1000
	switch {
	case !slices.Contains([]string{"", "csv", "json"}, o.Format):
		return options, problem.Usage("unknown input format %q", o.Format).
			Hint("use csv or json; Parquet and workbooks are always recognised")
	case len(o.Delimiter) > 1 || strings.ContainsAny(o.Delimiter, "\"\r\n") || !utf8.ValidString(o.Delimiter):
		return options, problem.Usage("%q cannot be a delimiter", o.Delimiter).Hint("give one ASCII character, or tab")
	case !slices.Contains([]string{"", ".", ","}, o.Decimal):
		return options, problem.Usage("%q cannot be a decimal mark", o.Decimal).Hint("give a point or a comma")
	case !slices.Contains([]string{"", "dmy", "mdy", "ymd"}, o.DateOrder):
		return options, problem.Usage("unknown date order %q", o.DateOrder).Hint("use dmy, mdy or ymd")
	case !slices.Contains([]int{0, 1900, 1904}, o.SerialDates):
		return options, problem.Usage("no spreadsheet counts days from %d", o.SerialDates).
			Hint("use 1900, or 1904 for a workbook with that date system")
	case o.Skip != nil && *o.Skip < 0, o.SkipFooter != nil && (*o.SkipFooter < 0 || *o.SkipFooter > maxFooter):
		return options, problem.Usage("that many rows cannot be skipped").
			Hint("give --skip 0 or more, and --skip-footer 0 to %d", maxFooter)
	}
	if o.Delimiter != "" {
		options.Delimiter = o.Delimiter[0]
	}
	if o.Decimal != "" {
		options.Decimal = o.Decimal[0]
	}
	return options, nil
}
