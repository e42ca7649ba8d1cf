package catalog

import (
	"context"
	"regexp"
	"strconv"

	"github.com/lakectl/lakectl/internal/engine"
)

// MetadataLog is the type of DuckDB's log entries that have the extension's queries of the catalog.
const MetadataLog = "DuckLakeMetadata"

// Listing is the extension's request for the files that a scan is to read.
type Listing struct {
	TableID int64
	// Snapshot is not set for a scan of the change feed.
	Snapshot Optional
	// Columns are those by whose bounds files are left out.
	Columns []int64
}

var (
	listedTable  = regexp.MustCompile(`(?m)^WHERE data\.table_id ?= ?(\d+)(?: AND (\d+) >= data\.begin_snapshot)?`)
	listedColumn = regexp.MustCompile(`[ .]column_id = (\d+)`)
)

// LoggedListings finds the listings in DuckDB's log. A plan names neither a scan's schema nor its snapshot.
func LoggedListings(ctx context.Context, lake *engine.Conn) ([]Listing, error) {
	// The view of the same name loses these entries once the log has been truncated.
	const entries = "SELECT message FROM system.main.duckdb_logs() WHERE type = '" + MetadataLog + "'"
	queries, err := engine.Column[string](ctx, lake, entries+" AND starts_with(message, "+engine.Literal("{'catalog': "+LakeName+",")+")")
	var listings []Listing
	for _, query := range queries {
		match := listedTable.FindStringSubmatch(query)
		if match == nil {
			continue
		}
		listing := Listing{TableID: idOf(match[1]).V, Snapshot: idOf(match[2])}
		for _, column := range listedColumn.FindAllStringSubmatch(query, -1) {
			listing.Columns = append(listing.Columns, idOf(column[1]).V)
		}
		listings = append(listings, listing)
	}
	return listings, err
}

func idOf(digits string) Optional {
	id, err := strconv.ParseInt(digits, 10, 64)
	return Optional{V: id, Valid: err == nil}
}
