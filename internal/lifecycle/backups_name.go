package lifecycle

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/lakectl/lakectl/internal/catalog/state"
)

// seriesName tells enough to choose among a folder's backups without opening them.
func seriesName(at time.Time, snapshot int64, lakeID string, series state.Series) string {
	return fmt.Sprintf("lake-%s-%d-%s-%s.ducklake", at.UTC().Format("20060102T150405.000Z"), snapshot, shortID(lakeID), series)
}

// shortID is the end of a lake's id, since the start of a UUID may be a time.
func shortID(lakeID string) string { return lakeID[max(len(lakeID)-8, 0):] }

var backupName = regexp.MustCompile(`^lake-(\d{8}T\d{6}(?:\.\d{3})?Z)-(\d+)(?:-([0-9a-f]{8})-([0-9a-f]{8}))?\.ducklake$`)

// nameParts is what the name of a backup says. Only those of a series have a lake and a series.
type nameParts struct {
	time         time.Time
	snapshot     int64
	lake, series string
}

func parseBackupName(name string) (parts nameParts, ok bool) {
	match := backupName.FindStringSubmatch(name)
	if match == nil {
		return parts, false
	}
	at, errTime := time.Parse("20060102T150405Z", match[1]) // which takes a fraction too
	snapshot, errSnapshot := strconv.ParseInt(match[2], 10, 64)
	return nameParts{at, snapshot, match[3], match[4]}, errTime == nil && errSnapshot == nil
}
