package usersql

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
)

// Profile is what a query has read.
type Profile struct {
	// BytesRead has each file that was opened, by its path.
	BytesRead map[string]int64
	Listings  []catalog.Listing
	Scans     []Scan
	// Unfiltered means that the guard has kept the query's filters from its scans.
	Unfiltered bool
}

// Scan is one of a table of the lake.
type Scan struct {
	// Table has no schema.
	Table string
	// Files begins with the path of one that it has listed, if there is any.
	Files string
	// OpenedAny is all that the extension's own count can be trusted for. Each thread reports the count that it saw last.
	OpenedAny bool
	// Filters are as DuckDB spells them, one for each column. Those that joins have made are included.
	Filters []string
	// Top is the LIMIT of an ORDER BY that it feeds, or 0.
	Top int64
}

// RunProfiled runs a query as [Query] does, and discards its rows.
func RunProfiled(ctx context.Context, lake session.Lake, sql string, at *int64, args []any) (*Profile, error) {
	sc, err := parseScript(sql)
	if err != nil {
		return nil, err
	}
	if err := checkExplainable(sc); err != nil {
		return nil, err
	}
	if err := sc.bind(args); err != nil {
		return nil, err
	}
	p := &Profile{BytesRead: map[string]int64{}}
	err = query(ctx, session.Of(lake), sc, at, func(conn *engine.Conn, text string, _ bool) error {
		return whileLogging(ctx, conn, func() error { return p.run(ctx, conn, text, sc.args) })
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

func checkExplainable(sc *script) error {
	last := sc.statements[sc.last()]
	switch {
	case checkReadOnly(sc.statements) != nil && (deletesRows(last) || writesRows(last)):
		return problem.Usage("only a query can be explained, and this %s would change the lake", last.Verb()).
			Hint("give a SELECT with the same FROM and WHERE")
	case last.At(0).Is("EXPLAIN"):
		return problem.Usage("the SQL begins with EXPLAIN").Hint("give the query alone")
	case !last.IsQuery():
		return problem.Usage("only a query can be explained, and %s is none", last.Verb()).Hint("end the SQL with a SELECT")
	}
	return nil
}

// whileLogging has DuckDB log the reads of files and of the catalog. Its cache of files is off, or a second read would go unseen.
func whileLogging(ctx context.Context, conn *engine.Conn, work func() error) error {
	var cached bool
	if err := conn.Get(ctx, "SELECT current_setting('enable_external_file_cache')", &cached); err != nil {
		return err
	}
	const setCache = "SET enable_external_file_cache = "
	defer func() {
		undo := "CALL disable_logging(); CALL truncate_duckdb_logs(); " + setCache + strconv.FormatBool(cached)
		_ = conn.Engine().Exec(context.WithoutCancel(ctx), undo) // Only a broken engine cannot.
	}()
	start := setCache + "false; CALL system.main.enable_logging(['FileSystem', '" + catalog.MetadataLog + "'], storage = 'memory')"
	if err := conn.Exec(ctx, start); err != nil {
		return err
	}
	return work()
}

func (p *Profile) run(ctx context.Context, conn *engine.Conn, query string, args []any) (err error) {
	var document string
	scan := func(row engine.Row) error { return row.Scan(new(any), &document) }
	if err := conn.Select(ctx, "EXPLAIN (ANALYZE, FORMAT json) "+query, scan, args...); err != nil {
		return err
	}
	var root profiled
	// A PIVOT is several statements, and gives no profile. It has no filters either, which the guard keeps from it.
	if err := json.Unmarshal([]byte(cmp.Or(document, "{}")), &root); err != nil {
		return problem.During("read DuckDB's profile of the query", err)
	}
	p.addScans(root, 0)
	if p.Listings, err = catalog.LoggedListings(ctx, conn); err != nil {
		return err
	}
	if p.Unfiltered, err = guard.FiltersAreOff(ctx, conn); err != nil {
		return err
	}
	// A message looks like JSON, but its path is not escaped.
	const reads = `
		SELECT entry.path, coalesce(sum(TRY_CAST(entry.bytes AS BIGINT)), 0)::BIGINT
		FROM (SELECT regexp_extract(message, '(?s)"path":"(.*)","op":"(?:OPEN|READ)"(?:,"bytes":"(\d+)")?', ['path', 'bytes']) AS entry
		      FROM system.main.duckdb_logs() WHERE type = 'FileSystem')
		WHERE entry.path <> '' GROUP BY ALL`
	return conn.Select(ctx, reads, func(row engine.Row) error {
		var path string
		var bytes int64
		err := row.Scan(&path, &bytes)
		p.BytesRead[path] = bytes
		return err
	})
}

// profiled is an operator in DuckDB's profile.
type profiled struct {
	Name     string     `json:"operator_name"`
	Children []profiled `json:"children"`
	Details  struct {
		Table, Top, Filters lines
		DynamicFilters      lines `json:"Dynamic Filters"`
		Files               lines `json:"Filename(s)"`
		FilesRead           lines `json:"Total Files Read"`
	} `json:"extra_info"`
}

// lines is a detail of an operator, which DuckDB gives as an array only if it has several.
type lines []string

func (l *lines) UnmarshalJSON(data []byte) error {
	var line string
	if json.Unmarshal(data, &line) != nil {
		return json.Unmarshal(data, (*[]string)(l))
	}
	if line != "" {
		*l = lines{line}
	}
	return nil
}

func (l lines) String() string { return strings.Join(l, "\n") }

func (l lines) number() int64 {
	n, _ := strconv.ParseInt(l.String(), 10, 64) // What is absent counts as 0.
	return n
}

func (p *Profile) addScans(operator profiled, top int64) {
	d := operator.Details
	if len(d.Top) > 0 {
		top = d.Top.number()
	}
	if strings.TrimSpace(operator.Name) == catalog.ScanOperator {
		p.Scans = append(p.Scans, Scan{
			Table: d.Table.String(), Files: d.Files.String(), OpenedAny: d.FilesRead.number() > 0,
			Filters: withoutBloomFilters(append(d.Filters, d.DynamicFilters...)), Top: top,
		})
	}
	for _, child := range operator.Children {
		p.addScans(child, top)
	}
}

// joinBloomFilter ends a column's filter. It skips no file.
var joinBloomFilter = regexp.MustCompile(`^(?:(.*) AND )?.*? IN BF\(.*\)$`)

func withoutBloomFilters(filters []string) (kept []string) {
	for _, filter := range filters {
		if rest := joinBloomFilter.ReplaceAllString(filter, "$1"); rest != "" {
			kept = append(kept, rest)
		}
	}
	return kept
}
