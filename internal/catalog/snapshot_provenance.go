package catalog

import (
	"context"
	"fmt"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// AllMadeBy reports whether one of lakectl's steps has made every snapshot after the first. See [StepInfo].
func (s Snapshots) AllMadeBy(ctx context.Context, step string) (bool, error) {
	ofStep := engine.Literal(strings.TrimSuffix(StepInfo(step), "}") + "%")
	query := "SELECT count(*) AS n FROM " + s.sql.NativeTable("ducklake_snapshot_changes") +
		" WHERE snapshot_id > 0 AND coalesce(commit_extra_info, '') NOT LIKE " + ofStep
	var others int64
	if err := s.sql.Get(ctx, "FROM "+s.sql.Native(query), &others); err != nil {
		return false, problem.During("read the log of snapshots", err)
	}
	return others == 0, nil
}

// InfosAfter returns, by snapshot, the [CommitInfo] of each later commit that has more than its id.
func (s Snapshots) InfosAfter(ctx context.Context, snapshot int64) (map[int64]CommitInfo, error) {
	query := fmt.Sprintf("SELECT snapshot_id, commit_extra_info FROM %s WHERE snapshot_id > %d AND commit_extra_info LIKE %s",
		s.sql.NativeTable("ducklake_snapshot_changes"), snapshot, engine.Literal(commitInfoPrefix+`%",%`))
	infos := map[int64]CommitInfo{}
	err := s.sql.Select(ctx, "SELECT snapshot_id::BIGINT, commit_extra_info FROM "+s.sql.Native(query), func(row engine.Row) error {
		var id int64
		var extraInfo string
		err := row.Scan(&id, &extraInfo)
		if info, ok := ParseCommitInfo(extraInfo); ok {
			infos[id] = info
		}
		return err
	})
	return infos, problem.During("read the log of snapshots", err)
}

// LastWithInfo returns the last snapshot, up to a given one, whose extra info starts with a text.
func (s Snapshots) LastWithInfo(ctx context.Context, prefix string, upTo int64) (id Optional, err error) {
	query := fmt.Sprintf(`
		SELECT max(snapshot_id)
		FROM ducklake_snapshot_changes
		WHERE snapshot_id <= %d AND starts_with(commit_extra_info, %s)`, upTo, engine.Literal(prefix))
	err = s.sql.Get(ctx, query, &id)
	return id, problem.During("read the log of snapshots", err)
}
