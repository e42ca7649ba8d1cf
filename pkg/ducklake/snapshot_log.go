package ducklake

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// pageGrowth is how many times further each page reaches back than the one before.
const pageGrowth = 16

// auditLog reads the snapshots that meet a filter, newest first, and fetches little more than the limit needs.
type auditLog struct {
	tx         *catalog.Tx
	filter     SnapshotFilter
	conditions []string
	names      *names
	kinds      []string
	tables     map[int64]bool

	// The ids from oldest to newest are still to be read, pageSize snapshots at a time.
	oldest, newest int64
	pageSize       int
	// waiting have been fetched, and meet the filter as far as their changes tell.
	waiting []Snapshot
}

func openLog(ctx context.Context, tx *catalog.Tx, filter SnapshotFilter, kinds []string) (*auditLog, error) {
	log := &auditLog{tx: tx, filter: filter, kinds: kinds, newest: catalog.Present, pageSize: filter.Limit}
	for operator, ref := range map[string]string{">=": filter.Since, "<=": filter.Until} {
		if ref == "" {
			continue
		}
		switch bound, err := parseReference(ctx, tx, ref); {
		case err != nil:
			return nil, err
		case !bound.id.Valid:
			log.conditions = append(log.conditions, "time "+operator+" "+engine.Time(bound.time))
		case operator == ">=":
			log.oldest = bound.id.V
		default:
			log.newest = bound.id.V
		}
	}
	if filter.After != nil {
		log.oldest = max(log.oldest, min(*filter.After, catalog.Present)+1)
	}
	if filter.Author != "" {
		log.conditions = append(log.conditions, "lower(author) = lower("+engine.Literal(filter.Author)+")")
	}
	if filter.HideMaintenance {
		log.conditions = append(log.conditions, "NOT "+catalog.IsMaintenance("c"))
	}
	var err error
	if log.names, err = loadNames(ctx, tx); err != nil {
		return nil, err
	}
	log.tables, err = log.names.match(filter.Tables)
	return log, err
}

func (l *auditLog) hasMore(found int) bool {
	return (l.filter.Limit <= 0 || found < l.filter.Limit) && (l.oldest <= l.newest || len(l.waiting) > 0)
}

func (l *auditLog) wants(c Change) bool {
	return (len(l.kinds) == 0 || slices.Contains(l.kinds, c.Kind)) && (len(l.tables) == 0 || c.table.Valid && l.tables[c.table.V])
}

// next returns the next snapshots: no more than most, if that is positive, and perhaps none.
func (l *auditLog) next(ctx context.Context, most int) ([]Snapshot, error) {
	if len(l.waiting) == 0 {
		if err := l.fetch(ctx); err != nil {
			return nil, err
		}
	}
	if most <= 0 || most > len(l.waiting) {
		most = len(l.waiting)
	}
	page := l.waiting[:most]
	l.waiting = l.waiting[most:]
	err := addRowCounts(ctx, l.tx, page)
	// Counting shows some of the extension's flushes for what they are.
	return slices.DeleteFunc(page, func(s Snapshot) bool {
		return s.Maintenance && (l.filter.HideMaintenance || len(l.kinds) > 0 && !slices.ContainsFunc(s.Changes, l.wants))
	}), err
}

func (l *auditLog) fetch(ctx context.Context) error {
	tx := l.tx
	snapshots, changes := tx.NativeTable("ducklake_snapshot"), tx.NativeTable("ducklake_snapshot_changes")
	first := l.oldest
	if l.pageSize > 0 {
		ends, err := engine.Column[int64](ctx, tx.Conn, "SELECT snapshot_id::BIGINT FROM "+tx.Native(fmt.Sprintf(
			"SELECT snapshot_id FROM %s WHERE snapshot_id <= %d ORDER BY snapshot_id DESC LIMIT 1 OFFSET %d", snapshots, l.newest, l.pageSize-1)))
		if err != nil {
			return err
		}
		first = slices.Max(append(ends, first))
	}
	onPage := fmt.Sprintf("snapshot_id BETWEEN %d AND %d", first, l.newest)
	// The snapshot before the page tells how many have expired in between.
	times := tx.Native(fmt.Sprintf(`SELECT snapshot_id, snapshot_time FROM %s WHERE snapshot_id <= %d
		AND snapshot_id >= coalesce((SELECT max(snapshot_id) FROM %[1]s WHERE snapshot_id < %[3]d), 0)`, snapshots, l.newest, first))
	l.newest, l.pageSize = first-1, l.pageSize*pageGrowth
	return tx.Select(ctx, `
		SELECT snapshot_id, time, expired, coalesce(author, ''), coalesce(commit_message, ''), coalesce(commit_extra_info, ''),
		       coalesce(changes_made, ''), `+catalog.IsMaintenance("c")+`
		FROM (SELECT *, snapshot_id - 1 - lag(snapshot_id, 1, -1) OVER (ORDER BY snapshot_id) AS expired
		      FROM (SELECT snapshot_id::BIGINT AS snapshot_id, snapshot_time::TIMESTAMPTZ AS time FROM `+times+`))
		LEFT JOIN (SELECT * REPLACE (snapshot_id::BIGINT AS snapshot_id) FROM `+tx.Native("SELECT * FROM "+changes+" WHERE "+onPage)+`) c USING (snapshot_id)
		WHERE `+strings.Join(append([]string{onPage}, l.conditions...), " AND ")+" ORDER BY snapshot_id DESC",
		func(row engine.Row) error {
			var s Snapshot
			var recorded string
			err := row.Scan(&s.ID, &s.Time, &s.ExpiredBefore, &s.Author, &s.Message, &s.ExtraInfo, &recorded, &s.Maintenance)
			if catalog.IsCommitID(s.ExtraInfo) {
				s.ExtraInfo = ""
			}
			s.recorded = catalog.ParseChanges(recorded)
			if s.Changes = l.names.changes(s); len(l.kinds)+len(l.tables) == 0 || slices.ContainsFunc(s.Changes, l.wants) {
				l.waiting = append(l.waiting, s)
			}
			return err
		})
}
