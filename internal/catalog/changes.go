package catalog

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// Change is one entry of a snapshot's changes_made.
type Change struct {
	Kind   string
	Object string // an id, or for the created_* kinds a name quoted by engine.Ident
}

// The kinds of change that lakectl records. Any that the extension does not know would fail other clients' commits.
const (
	CreatedSchema = "created_schema"
	CreatedTable  = "created_table"
	DroppedTable  = "dropped_table"
	AlteredTable  = "altered_table"
	InsertedInto  = "inserted_into_table"
	DeletedFrom   = "deleted_from_table"
	InlineFlush   = "inline_flush"
	MergeAdjacent = "merge_adjacent"
)

// TableChange is a change to the table with the given id.
func TableChange(kind string, table int64) Change {
	return Change{Kind: kind, Object: strconv.FormatInt(table, 10)}
}

// FilesMoved is what a commit records when it moves a table's rows between
// files. The extension sets a small DELETE only against a flush and a large one
// only against a merge, so it takes both to refuse every delete planned on the
// old files. Appends still pass.
func FilesMoved(table int64) []Change {
	return []Change{TableChange(InlineFlush, table), TableChange(MergeAdjacent, table)}
}

// ParseChanges splits a changes_made value.
func ParseChanges(text string) []Change {
	var changes []Change
	start, quoted := 0, false
	for i := 0; i <= len(text); i++ {
		switch {
		case i < len(text) && text[i] == '"':
			quoted = !quoted
		case i == len(text) || text[i] == ',' && !quoted:
			if kind, object, ok := strings.Cut(text[start:i], ":"); ok {
				changes = append(changes, Change{Kind: strings.ToLower(kind), Object: object})
			}
			start = i + 1
		}
	}
	return changes
}

func formatChanges(changes []Change) string {
	entries := make([]string, len(changes))
	for i, change := range changes {
		entries[i] = change.Kind + ":" + change.Object
	}
	return strings.Join(entries, ",")
}

// maintenanceChanges only move rows.
var maintenanceChanges = []string{InlineFlush, "flushed_inlined", MergeAdjacent, "rewrite_delete", "compacted_table"}

// IsMaintenance is SQL that tells whether the row of ducklake_snapshot_changes
// with the given alias only moved rows, by lakectl's hand or the extension's.
// The extension's flush of inlined deletes records a delete, and counts as a user's commit.
func IsMaintenance(alias string) string {
	pattern := `((` + strings.Join(maintenanceChanges, "|") + `):\d+,?)+`
	return fmt.Sprintf("coalesce(regexp_full_match(%s.changes_made, '%s') AND %[1]s.commit_extra_info IS DISTINCT FROM '%[3]s', false)",
		alias, pattern, StepInfo(RetentionStep))
}

// The steps that take rows away. Both record only [FilesMoved], since a recorded delete would fail every open append to the table.
const (
	// RetentionStep deletes rows that are too old, as a user would.
	RetentionStep = "retention"
	// EraseStep takes rows out of all snapshots, and so leaves no change in the feed.
	EraseStep = "erase"
)

// ImportStep is the one step whose snapshots hold a user's changes.
const ImportStep = "migrate"

type stepInfo struct {
	Step string `json:"lakectl"`
}

// StepInfo is the commit_extra_info that says which of lakectl's steps ("flush", "compact") made a snapshot.
func StepInfo(step string) string { return `{"lakectl":` + strconv.Quote(step) + `}` }

// StepOf undoes [StepInfo]. It returns "" for any other commit_extra_info.
func StepOf(extraInfo string) string {
	var info stepInfo
	if json.Unmarshal([]byte(extraInfo), &info) != nil {
		return ""
	}
	return info.Step
}
