package foreign

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
)

// Table is a history. Its first version stands for everything before it: the
// files that begin there are all that the table then held.
type Table struct {
	// Versions are oldest first. The last has no ID: it is the newest commit's
	// rows in the table's present shape, which can change without a commit.
	Versions []Version
	// Unchanged says that there is no commit after [Request.After].
	Unchanged bool
	// Additive says that the files of earlier runs stay, also those that are not among Files.
	Additive bool
	// Remapped says that files without field ids may have been matched with other columns before.
	Remapped bool
	Files    []*File
	Deletes  []*Delete

	// Columns are all that the table is known to have had, each as it last was.
	Columns []Column
	// LastColumnID is the highest id that a data file may carry.
	LastColumnID int64
	// ByName says that the columns' ids are not the field ids in the files.
	ByName bool
	// Locate turns a path written inside a [Positions] file into a [File.Path].
	Locate func(stated string) (string, error)

	Tags      map[string]string // version ids by name
	Reference ReferenceReader
	Memo      string // what the reader wants back at the next run
	Notes     []string
}

// Note adds a remark for the report, once.
func (t *Table) Note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(t.Notes, note) {
		t.Notes = append(t.Notes, note)
	}
}

// Version is one commit.
type Version struct {
	ID        string
	Time      time.Time
	Operation string
	Shape     *Shape
	// Unusable is why the version cannot be imported, if it cannot.
	Unusable error
}

// Shape is all of a table but its rows, in DuckLake's terms.
type Shape struct {
	Columns   []Column
	Partition []catalog.PartitionKey
	Sort      []SortKey
	Comment   string
}

// SortKey orders by a top-level column.
type SortKey struct {
	ColumnID               int64
	Descending, NullsFirst bool
}

// Forever is the end of a life that has not ended.
const Forever = math.MaxInt

// Life is a range of indexes into [Table.Versions], from Begin up to but not including End.
type Life struct{ Begin, End int }

// Within returns the part of the life that lies in another.
func (l Life) Within(other Life) Life { return Life{max(l.Begin, other.Begin), min(l.End, other.End)} }

// Empty reports whether the life covers no version.
func (l Life) Empty() bool { return l.Begin >= l.End }

// Covers reports whether the life includes a version.
func (l Life) Covers(version int) bool { return l.Begin <= version && version < l.End }

// File is a data file for one unbroken run of versions. One that was removed and added again is there twice.
type File struct {
	Life
	// Key names the file from run to run, wherever the table has moved.
	Key  string
	Path string
	Rows int64 // as the source states; negative if it does not
	// Unusable is why the file cannot be imported, if the source knows.
	Unusable error
	// MayHaveChanged says that the content may have changed since an earlier run, although the Key has not.
	MayHaveChanged bool

	// Query, if set, gives the rows in place of a file at Path. Its columns are those of [Table.Columns], as package datafile names them.
	Query string
	// Columns, in a table that is [Table.ByName], are those that it had during the file's life, each as it last was.
	// Without ids of its own, a format may give a name to another column later.
	Columns *[]Column

	// Sequence and Group decide which deletes apply.
	Sequence int64
	Group    string

	// Constants are the values, by column id, of columns that the file need not store.
	// They count over a stored column that is found by name.
	Constants       map[int64]sql.NullString
	Partition       []catalog.PartitionKey
	PartitionValues []sql.NullString
	// HasNaN says, by column id, what Parquet's statistics cannot.
	HasNaN map[int64]bool
}

// DeleteKind is how a delete names its rows.
type DeleteKind int

const (
	// Positions is a Parquet file of file_path and pos. It applies to files of its own Sequence or a lower one.
	Positions DeleteKind = iota
	// Vector is the whole set of one file's deleted positions, and overrides [Positions].
	Vector
	// Equality is a Parquet file of keys. It applies to files of a lower Sequence in its Group, or in any if it has none.
	Equality
)

// Delete removes rows for as long as it lives.
type Delete struct {
	Life
	Kind     DeleteKind
	Path     string // empty for a vector that is stored in the metadata
	Unusable error
	Sequence int64
	Group    string

	Keys   []int64                                                // of Equality: the column ids compared
	Target string                                                 // of Vector: a [File.Path]
	Load   func(ctx context.Context, rows int64) ([]int64, error) // of Vector, whose Target has so many rows
}
