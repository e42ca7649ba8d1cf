package catalog

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// withoutSkippedBounds takes from files' statistics the bounds of the columns for which their tables want none.
func (s Stats) withoutSkippedBounds(ctx context.Context, files []DataFile) ([]DataFile, error) {
	skipped := map[int64]map[int64]bool{}
	files = slices.Clone(files)
	for i, file := range files {
		fields, known := skipped[file.TableID]
		if !known {
			var err error
			if fields, err = s.skippedFields(ctx, file.TableID); err != nil {
				return nil, err
			}
			skipped[file.TableID] = fields
		}
		if len(fields) == 0 {
			continue
		}
		files[i].Stats = slices.Clone(file.Stats)
		for j, stats := range file.Stats {
			if fields[stats.ColumnID] {
				files[i].Stats[j] = ColumnStats{ColumnID: stats.ColumnID, Size: stats.Size, Values: stats.Values, Nulls: stats.Nulls}
			}
		}
	}
	return files, nil
}

// skippedFields has the columns that the table's option names, and every field below them.
func (s Stats) skippedFields(ctx context.Context, table int64) (map[int64]bool, error) {
	stored, _ := s.tx.Settings().find(skipStatsKey, TableScope, table)
	ids := ParseColumnIDs(stored)
	if len(ids) == 0 {
		return nil, nil
	}
	histories, err := s.tx.Tables().Columns(ctx, table)
	if err != nil {
		return nil, err
	}
	fields := map[int64]bool{}
	for len(ids) > 0 {
		var below []int64
		for _, id := range ids {
			fields[id] = true
		}
		for _, field := range histories[table] {
			if field.Parent.Valid && fields[field.Parent.V] && !fields[field.ID] {
				below = append(below, field.ID)
			}
		}
		ids = below
	}
	return fields, nil
}

// ParseColumnIDs reads an option that is [OptionKey.OfColumns]. As the extension does, it passes over what is no id.
func ParseColumnIDs(stored string) (ids []int64) {
	for entry := range strings.SplitSeq(stored, ",") {
		if id, err := strconv.ParseInt(strings.TrimSpace(entry), 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}
