package catalog

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog/internal/backend"
	"github.com/lakectl/lakectl/internal/failpoint"
	"github.com/lakectl/lakectl/internal/problem"
)

// A stand-in is a row of ducklake_data_file that names no file. It makes every client fail on the history that its table has given up.
// One spans each gap, and is also its record. Its partial_max brings it into every feed of insertions that touches the gap.
// A feed of deletions reads only files that end within its range, so one more ends with each commit that deleted rows.
//
// No snapshot is added for them, so their ids come from far beyond the lake's counter.
const firstStandInID = 1 << 52

// IsFile is a condition that a row of ducklake_data_file is no stand-in. Every database takes it.
var IsFile = fmt.Sprint("data_file_id < ", firstStandInID)

var (
	isStandIn = fmt.Sprint("data_file_id >= ", firstStandInID) // SQLite uses no index for NOT
	spansGap  = isStandIn + " AND partial_max IS NOT NULL"
)

// The path is all that a plain DuckDB's error shows.
const standInPath = "this-history-is-past-the-retention-of-table-%d/snapshots-%d-to-%d.%d"

var standInPattern = regexp.MustCompile(`this-history-is-past-the-retention-of-table-(\d+)/`)

// StandInNamed returns the table of the stand-in whose path is in a message.
func StandInNamed(message string) (table int64, found bool) {
	match := standInPattern.FindStringSubmatch(message)
	if match == nil {
		return 0, false
	}
	table, err := strconv.ParseInt(match[1], 10, 64)
	return table, err == nil
}

// Trim is the removal of some snapshots from the history of some tables. The lake keeps them for its other tables.
type Trim struct {
	// Lives has the snapshots in which each of the tables exists, by its id.
	Lives map[int64]Span
	Gaps  []Gap
	// History is the lake's, and Queueable is as for an [Expiry].
	History   History
	Queueable func([]File) []File
}

// Trimmed is what a [Trim] changes.
type Trimmed struct {
	// Horizons has the new one of each table that gives something up.
	Horizons map[int64]Horizon
	Freed
}

// CountTrimmed says what [Snapshots.Trim] would return, and changes nothing.
func (s Snapshots) CountTrimmed(ctx context.Context, trim Trim) (Trimmed, error) {
	earlier, err := s.Horizons(ctx)
	if err != nil {
		return Trimmed{}, err
	}
	trimmed := Trimmed{Horizons: trim.moved(earlier)}
	for _, expiry := range trim.expiries(trimmed.Horizons) {
		freed, err := s.CountFreed(ctx, expiry)
		if err != nil {
			return trimmed, err
		}
		trimmed.add(freed)
	}
	return trimmed, nil
}

// Trim lets go of all that the tables needed only for the gaps. The caller has seen, under [State.Lock], that nothing pins them.
func (s Snapshots) Trim(ctx context.Context, trim Trim) (Trimmed, error) {
	earlier, err := s.Horizons(ctx)
	if err != nil {
		return Trimmed{}, err
	}
	trimmed := Trimmed{Horizons: trim.moved(earlier)}
	if len(trimmed.Horizons) == 0 {
		return trimmed, nil
	}
	for _, expiry := range trim.expiries(trimmed.Horizons) {
		found, err := s.findUnreachable(ctx, expiry, true)
		if err != nil {
			return Trimmed{}, err
		}
		if err := s.removeFiles(ctx, found); err != nil {
			return Trimmed{}, err
		}
		if err := s.removeInlined(ctx, expiry, nil); err != nil {
			return Trimmed{}, err
		}
		trimmed.add(found.freed)
	}
	failpoint.Reach(ctx, failpoint.ExpiryFilesRemoved)
	if err := s.writeStandIns(ctx, earlier, trimmed.Horizons); err != nil {
		return Trimmed{}, problem.During("mark the history that is given up", err)
	}
	return trimmed, s.tx.State().NoteRetention(ctx)
}

// moved returns the horizons that change. A gap is cut to the table's life, and never shrinks.
func (t Trim) moved(earlier map[int64]Horizon) map[int64]Horizon {
	moved := map[int64]Horizon{}
	for table, life := range t.Lives {
		var gaps []Gap
		for _, gap := range t.Gaps {
			gap.First = max(gap.First, life.Begin)
			if life.End.Valid {
				gap.Last = min(gap.Last, life.End.V-1)
			}
			if gap.First <= gap.Last {
				gaps = append(gaps, gap)
			}
		}
		before := earlier[table].Gaps
		gaps = History{Gaps: before}.Without(gaps).Gaps
		// Snapshots that the whole lake has lost are no news.
		if !slices.EqualFunc(t.History.Without(gaps).Gaps, t.History.Without(before).Gaps, Gap.sameSnapshots) {
			moved[table] = Horizon{Oldest: gaps[len(gaps)-1].Last + 1, Gaps: gaps}
		}
	}
	return moved
}

func (g Gap) sameSnapshots(other Gap) bool { return g.First == other.First && g.Last == other.Last }

// expiries has one for all the tables that have no gaps but the trim's, and one for each other.
func (t Trim) expiries(horizons map[int64]Horizon) (all []Expiry) {
	common := Expiry{History: t.History.Without(t.Gaps), Queueable: t.Queueable}
	for _, table := range slices.Sorted(maps.Keys(horizons)) {
		own := common.History.Without(horizons[table].Gaps)
		if slices.EqualFunc(own.Gaps, common.History.Gaps, Gap.sameSnapshots) {
			common.Only = append(common.Only, table)
		} else {
			all = append(all, Expiry{History: own, Queueable: t.Queueable, Only: []int64{table}})
		}
	}
	if len(common.Only) > 0 {
		all = append(all, common)
	}
	return all
}

// standIns are rows on their way into the catalog.
type standIns struct {
	rows   dataFileRows
	values *backend.Rows
	nextID int64
	key    string
}

func (s *standIns) add(table int64, span Span, partialMax Optional) (id int64) {
	id = s.nextID
	s.nextID++
	file := DataFile{File: File{Span: span, ID: id, TableID: table, Key: s.key, PartialMax: partialMax}, RowIDStart: Some(0)}
	s.rows.add(file, fmt.Sprintf(standInPath, table, span.Begin, max(span.Begin, span.End.V-1), id-firstStandInID), true)
	return id
}

// writeStandIns replaces those that span the tables' gaps, and adds those for the deletes that the gaps have gained.
func (s Snapshots) writeStandIns(ctx context.Context, earlier, horizons map[int64]Horizon) error {
	tables := slices.Collect(maps.Keys(horizons))
	rows := standIns{
		rows:   newDataFileRows(),
		values: backend.NewRows("ducklake_file_partition_value", "data_file_id", "table_id", "partition_key_index", "partition_value"),
	}
	if s.tx.Settings().Encrypted { // The extension refuses to list a file without one.
		rows.key = base64.StdEncoding.EncodeToString(make([]byte, 16))
	}
	files := s.sql.NativeTable("ducklake_data_file")
	last := s.sql.Native("SELECT max(data_file_id) AS id FROM " + files)
	if err := s.sql.Get(ctx, fmt.Sprintf("SELECT greatest(id::BIGINT + 1, %d) FROM %s", firstStandInID, last), &rows.nextID); err != nil {
		return err
	}
	if err := s.removeSpanning(ctx, tables); err != nil {
		return err
	}
	partitionings, err := s.tx.Tables().Partitionings(ctx, tables...)
	if err != nil {
		return err
	}
	for table, horizon := range horizons {
		for _, gap := range horizon.Gaps {
			id := rows.add(table, Span{Begin: gap.First, End: Some(gap.Last + 1)}, Some(gap.Last+1))
			// A lookup skips every file that is not in its bucket, so this one is in all.
			for key, buckets := range mostBuckets(partitionings[table]) {
				for bucket := range buckets {
					rows.values.Add(id, table, key, strconv.Itoa(bucket))
				}
			}
		}
	}
	if err := s.addDeleteStandIns(ctx, &rows, earlier, horizons); err != nil {
		return err
	}
	return s.sql.InsertRows(ctx, fit(s.tx.format, rows.rows.Rows), rows.values)
}

func (s Snapshots) removeSpanning(ctx context.Context, tables []int64) error {
	spanning := spansGap + " AND " + s.sql.AmongIDs("table_id", tables)
	files := s.sql.NativeTable("ducklake_data_file")
	return s.sql.NativeExec(ctx,
		fmt.Sprintf("DELETE FROM %s WHERE data_file_id IN (SELECT data_file_id FROM %s WHERE %s)",
			s.sql.NativeTable("ducklake_file_partition_value"), files, spanning),
		"DELETE FROM "+files+" WHERE "+spanning)
}

// mostBuckets has, by the index of a key, the most buckets that it has ever had.
func mostBuckets(partitionings []Partitioning) map[int]int {
	most := map[int]int{}
	for _, partitioning := range partitionings {
		for i, key := range partitioning.Keys {
			if buckets, err := strconv.Atoi(strings.Trim(strings.ToLower(key.Transform), "bucket()")); err == nil && key.IsBucket() {
				most[i] = max(most[i], buckets)
			}
		}
	}
	return most
}

func (s Snapshots) addDeleteStandIns(ctx context.Context, rows *standIns, earlier, horizons map[int64]Horizon) error {
	filter := LogFilter{Oldest: Present}
	for table, horizon := range horizons {
		filter.Oldest = min(filter.Oldest, firstNew(earlier[table].Gaps, horizon.Gaps))
		filter.Newest = max(filter.Newest, horizon.Oldest-1)
	}
	return s.Log(ctx, filter, func(entry LogEntry) {
		done := map[int64]bool{}
		for _, change := range entry.Changes {
			table, _ := strconv.ParseInt(change.Object, 10, 64)
			if entry.KindOf(change) != "deleted" || done[table] || horizons[table].Keeps(entry.ID) || !earlier[table].Keeps(entry.ID) {
				continue
			}
			done[table] = true
			// It lasts as long as the snapshot before, unless the table must stay readable there.
			span := Span{Begin: entry.ID - 1, End: Some(entry.ID)}
			if horizons[table].Keeps(span.Begin) {
				span.Begin = entry.ID
			}
			rows.add(table, span, Optional{})
		}
	})
}

// firstNew is the first snapshot that gaps have gained.
func firstNew(earlier, gaps []Gap) int64 {
	for i, gap := range gaps {
		switch {
		case i == len(earlier) || gap.First != earlier[i].First:
			return gap.First
		case gap.Last != earlier[i].Last:
			return earlier[i].Last + 1
		}
	}
	return Present
}
