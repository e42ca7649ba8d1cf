package maintenance

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/storage"
)

// largestHeld is the size of input up to which rows are held between reading, writing and checking them.
const largestHeld = 48 << 20

// compactBatch is files of one partition that become one.
type compactBatch struct {
	table   *table
	inputs  []input
	version int64 // the snapshot whose columns are written
}

func (b *compactBatch) estimate() Work {
	work := Work{FilesReplaced: int64(len(b.inputs)), Snapshots: 1}
	for _, file := range b.inputs {
		if work.BytesReplaced += file.Size; file.deleted() < file.Rows {
			work.FilesWritten = 1
		}
	}
	return work
}

func (b *compactBatch) guard() guard { return guard{table: b.table.ID, files: b.inputs} }

func (b *compactBatch) write(ctx context.Context, w *writer) error {
	w.message, w.replaced = "Compact "+plural(int64(len(b.inputs)), "file"), b.inputs
	last := b.inputs[len(b.inputs)-1]
	set := rowSet{
		columns: b.table.columns.At(b.version), earliest: b.version, partitionID: last.PartitionID,
		small: b.estimate().BytesReplaced <= largestHeld,
		place: func(string) ([]sql.NullString, string, error) { return last.PartitionValues, b.folder(), nil },
	}
	source := datafile.Source{Columns: set.columns, Mappings: b.table.mappings}
	for _, file := range b.inputs {
		source.Files, set.count = append(source.Files, file.DataFile), set.count+file.Rows
	}
	source, removeCopies, err := w.files.Fetch(ctx, source)
	if err != nil {
		return err
	}
	defer removeCopies()
	scan, err := w.files.Scan(ctx, source)
	if err != nil {
		return err
	}
	rows := "(SELECT *, NULL::BIGINT AS " + datafile.Died + " FROM " + scan + ")"
	if slices.ContainsFunc(b.inputs, func(f input) bool { return f.marks > 0 || len(f.deletes) > 0 }) {
		marks, err := w.readMarks(ctx, b.inputs)
		if err != nil {
			return err
		}
		rows = fmt.Sprintf("%s LEFT JOIN %s USING (%s, %s)", scan, marks, datafile.FileID, datafile.Position)
	}
	set.query = fmt.Sprintf("SELECT * EXCLUDE (%s, %s), '' AS %s FROM %s", datafile.FileID, datafile.Position, partitionColumn, rows)
	return w.writeRows(ctx, set)
}

// folder is where the partition's other files are, since the extension's merge fails on two folders.
func (b *compactBatch) folder() string {
	for _, file := range slices.Backward(b.inputs) {
		below, inside := strings.CutPrefix(storage.Parent(file.Path), b.table.Dir)
		if file.PartitionID.Valid && inside && datafile.IsLakeName(file.Path) && !strings.Contains(below, "..") {
			return b.table.Dir + below
		}
	}
	last := b.inputs[len(b.inputs)-1]
	at := slices.IndexFunc(b.table.partitionings, func(p catalog.Partitioning) bool { return catalog.Some(p.ID) == last.PartitionID })
	if at < 0 || !b.table.hiveFolders || len(last.PartitionValues) != len(b.table.partitionings[at].Keys) {
		return b.table.Dir
	}
	partitioner, err := datafile.NewPartitioner(b.table.partitionings[at], b.table.columns.At(b.version))
	if err != nil {
		return b.table.Dir
	}
	return b.table.Dir + partitioner.Folder(last.PartitionValues)
}
