package datafile

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/storage"
)

// DuckDB writes a column of the type null as integers, which other readers refuse. So such a file is finished here.

// nullLeaves returns the ids of the columns and fields of the type null.
func nullLeaves(columns []catalog.Column) (ids []int64) {
	for _, field := range catalog.Flatten(columns) {
		if field.Type != field.TypeForExtension() {
			ids = append(ids, field.ID)
		}
	}
	return ids
}

// retypeNulls corrects the footer of a file that was written at a local path, and puts the file in its place if that is remote.
func (f *Files) retypeNulls(ctx context.Context, file *catalog.File, local string, ids []int64) error {
	const magicSize = 4
	start := file.Size - file.FooterSize.V - trailerSize
	tail, err := f.store.ReadRange(ctx, local, start, file.Size-start)
	if err != nil {
		return err
	}
	retyped, err := footer.TypeAsNull(tail[:file.FooterSize.V], file.Key, ids)
	if err != nil {
		return fmt.Errorf("give the new file %s its columns of the type null: %w", file.Path, err)
	}
	file.FooterSize.V = int64(len(retyped))
	tail = slices.Concat(retyped, binary.LittleEndian.AppendUint32(nil, uint32(len(retyped))), tail[len(tail)-magicSize:])
	file.Size = start + int64(len(tail))
	out, err := os.OpenFile(local, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = out.WriteAt(tail, start)
	if err := errors.Join(err, out.Truncate(file.Size), out.Close()); err != nil || storage.IsLocal(file.Path) {
		return err
	}
	checksum, err := Checksum(ctx, f.store, local)
	if err != nil {
		return err
	}
	return f.upload(ctx, local, file.Path, checksum)
}
