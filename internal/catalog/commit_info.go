package catalog

import (
	"encoding/json"
	"strings"

	"github.com/google/uuid"
)

// CommitInfo is what lakectl records, as JSON in commit_extra_info, of a commit that it makes through the extension.
type CommitInfo struct {
	// ID finds the commit again if its answer is lost. It must stay the first field.
	ID string `json:"lakectl_commit"`
	// Reverts are the snapshots that the commit undid.
	Reverts []int64 `json:"reverts,omitempty"`
	// Partial means that it skipped those of their rows which later work had touched.
	Partial bool `json:"partial,omitempty"`
	// Updated counts the rows of the tables whose only change was one UPDATE, by their folded names without the schema.
	Updated map[string]int64 `json:"updated,omitempty"`
	// Deleted is the same for one DELETE.
	Deleted map[string]int64 `json:"deleted,omitempty"`
	// Restored are the tables whose rows it set back to those of an earlier snapshot.
	Restored []RestoredTable `json:"restored,omitempty"`
	// Load is set if the commit loaded files.
	Load *Load `json:"load,omitempty"`
}

// Load says which files went into a table.
type Load struct {
	Schema SchemaPath   `json:"schema"`
	Name   string       `json:"name"`
	Files  []LoadedFile `json:"files"`
	// Replaces means that the table was left with no rows but theirs.
	Replaces bool `json:"replaces,omitempty"`
	// These count the rows of an upsert that updated some.
	Inserted int64 `json:"inserted,omitempty"`
	Updated  int64 `json:"updated,omitempty"`
	Deleted  int64 `json:"deleted,omitempty"`
}

// LoadedFile is an input of a load.
type LoadedFile struct {
	Path string `json:"path"`
	// Size and SHA256 are of its bytes as they were stored, packed or not.
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	// Sheet is the one that the user chose of a workbook.
	Sheet string `json:"sheet,omitempty"`
	// ETag is that of a file in a bucket.
	ETag string `json:"etag,omitempty"`
}

// BearsOnLoads reports whether the commit changes which files a table has had loaded.
func (i CommitInfo) BearsOnLoads() bool {
	return i.Load != nil || len(i.Reverts) > 0 || len(i.Restored) > 0
}

// RestoredTable says that a commit left a table with the rows that one had at an earlier snapshot.
type RestoredTable struct {
	// Schema and Name are as of the commit. A table that it makes has no id beforehand.
	Schema SchemaPath `json:"schema"`
	Name   string     `json:"name"`
	// From is the id of the table that had the rows, at the snapshot At.
	From int64 `json:"from"`
	At   int64 `json:"at"`
}

const commitInfoPrefix = `{"lakectl_commit":"`

// Identified returns the info with an id of its own.
func (i CommitInfo) Identified() CommitInfo {
	i.ID = uuid.NewString()
	return i
}

// String is the text to store, or "" without an id. JSON's escapes keep the extension from replacing a placeholder in it.
func (i CommitInfo) String() string {
	if i.ID == "" {
		return ""
	}
	encoded, _ := json.Marshal(i) // Text and numbers always encode.
	return placeholder.ReplaceAllStringFunc(string(encoded), func(found string) string { return `\u007b` + found[1:] })
}

// ParseCommitInfo reports false for the extra info of another writer.
func ParseCommitInfo(extraInfo string) (info CommitInfo, ok bool) {
	if !strings.HasPrefix(extraInfo, commitInfoPrefix) || json.Unmarshal([]byte(extraInfo), &info) != nil {
		return CommitInfo{}, false
	}
	return info, true
}
