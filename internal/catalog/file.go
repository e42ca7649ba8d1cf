package catalog

import (
	"database/sql"
	"encoding/json"
	"slices"
)

// File is what data files and delete files have in common.
type File struct {
	Span
	ID, TableID int64
	Path        string // in full
	Rows        int64  // of a delete file: the positions that it holds
	Size        int64
	FooterSize  Optional
	RowGroups   Optional // of a Parquet file, if the format keeps the count
	Key         string   // base64; empty unless the lake is encrypted
	// PartialMax is the highest snapshot in the file's own snapshot column, if it has one.
	PartialMax Optional
	// Checksum is that of the file's bytes, if it is known; see [Checksums.Fill].
	Checksum string
}

// DataFile is a row of ducklake_data_file, with what hangs on it.
type DataFile struct {
	File
	RowIDStart      Optional // NULL when only the file's own row-id column can tell
	PartitionID     Optional
	PartitionValues []sql.NullString
	MappingID       Optional
	Stats           []ColumnStats // [Files.Data] leaves them out
}

// DeleteFile is a row of ducklake_delete_file.
type DeleteFile struct {
	File
	DataFileID int64
	Format     string // parquet or puffin
}

// FileState is a data file with all its deletes, as one transaction saw them.
type FileState struct {
	DataFile
	Deletes []DeleteFile
	// InlinedDeletes is the number of its deleted positions that the catalog holds itself.
	InlinedDeletes int64
}

// HasDeletes reports whether any row of the file is deleted at any snapshot.
func (f FileState) HasDeletes() bool { return f.InlinedDeletes > 0 || len(f.Deletes) > 0 }

// DeletedRows is how many of the file's rows are deleted now.
func (f FileState) DeletedRows() int64 {
	deleted := f.InlinedDeletes
	for _, d := range f.Deletes {
		if !d.End.Valid {
			deleted += d.Rows
		}
	}
	return min(deleted, f.Rows)
}

// HasUndoneDeletes reports whether deleted rows have come back, which one delete file cannot express.
func (f FileState) HasUndoneDeletes() bool {
	lasts := func(d DeleteFile) bool { return !d.End.Valid || d.End == f.End }
	return len(f.Deletes) > 0 && !slices.ContainsFunc(f.Deletes, lasts)
}

// DataFilesOf leaves out the deletes.
func DataFilesOf(states []FileState) []DataFile {
	files := make([]DataFile, len(states))
	for i, state := range states {
		files[i] = state.DataFile
	}
	return files
}

// AllFiles lists data and delete files together.
func AllFiles(data []DataFile, deletes []DeleteFile) []File {
	files := make([]File, 0, len(data)+len(deletes))
	for _, f := range data {
		files = append(files, f.File)
	}
	for _, f := range deletes {
		files = append(files, f.File)
	}
	return files
}

func (f File) id() int64 { return f.ID }

// FileIDs returns the id of each file, of whichever type.
func FileIDs[F interface{ id() int64 }](files []F) []int64 {
	ids := make([]int64, len(files))
	for i, file := range files {
		ids[i] = file.id()
	}
	return ids
}

// ColumnStats describes one leaf column of one file. What is unknown stays NULL.
type ColumnStats struct {
	ColumnID            int64
	Size, Values, Nulls Optional // Values counts those that are not NULL
	Min, Max            sql.NullString
	// MinExact and MaxExact say whether a bound is a value of the file, or has been cut short. DuckDB 2.0 answers
	// min and max from exact bounds, and takes those of numbers and times for exact whatever the flags say.
	MinExact, MaxExact sql.NullBool
	HasNaN             sql.NullBool
	Extra              sql.NullString
}

// ParseValues reads partition values from a JSON array of strings and nulls.
func ParseValues(array string) ([]sql.NullString, error) {
	var texts []*string
	if err := json.Unmarshal([]byte(array), &texts); err != nil {
		return nil, err
	}
	values := make([]sql.NullString, len(texts))
	for i, text := range texts {
		if text != nil {
			values[i] = sql.NullString{String: *text, Valid: true}
		}
	}
	return values, nil
}
