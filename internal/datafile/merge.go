package datafile

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/native"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

// IsNative reports whether the catalog shows nothing that keeps the files from being merged without DuckDB.
func (s Source) IsNative() bool {
	return areNative(s.Columns) && (s.HasConstants() || !slices.ContainsFunc(s.Files, s.readsPath))
}

// readsPath reports whether a file has a column whose value is in the name of a folder.
func (s Source) readsPath(file catalog.DataFile) bool {
	return file.MappingID.Valid && slices.ContainsFunc(s.Mappings[file.MappingID.V], isFromPath)
}

func isFromPath(field catalog.MappedField) bool { return field.FromPath }

// Merge is a source that can be merged without DuckDB.
type Merge struct {
	// HasRowIDs means that an input stores row ids, which need not count up as its catalog row suggests.
	HasRowIDs bool

	files      *Files
	source     Source
	inspection *native.Inspection
}

// Inspect returns nil if a source that has been fetched takes [Files.Write]. So many merges may share the memory.
func (f *Files) Inspect(ctx context.Context, to Target, source Source, work native.Work, sharers int) (*Merge, error) {
	if source.isRemote() || !source.IsNative() || !to.IsNative() {
		return nil, nil
	}
	spec, err := f.spec(ctx, to, source.Columns, sharers)
	if err != nil {
		return nil, err
	}
	inputs, err := nativeInputs(source)
	if err != nil {
		return nil, err
	}
	inspection, err := native.Inspect(ctx, spec, inputs, work)
	if err != nil {
		return nil, err
	}
	if inspection.Unsupported != "" {
		f.trace("-- left to DuckDB: " + inspection.Unsupported)
		return nil, nil
	}
	return &Merge{HasRowIDs: inspection.HasRowIDs, files: f, source: source, inspection: inspection}, nil
}

func nativeInputs(source Source) ([]native.Input, error) {
	inputs := make([]native.Input, len(source.Files))
	mappings := map[int64]native.Mapping{}
	for i, file := range source.Files {
		local, err := storage.Absolute(file.Path)
		if err != nil {
			return nil, err
		}
		inputs[i] = native.Input{
			Path: local, Rows: file.Rows, Key: file.Key, FirstRow: file.RowIDStart, Snapshot: sharedSnapshot(file),
			Imported: file.MappingID.Valid || !IsLakeName(file.Path), Constants: source.constants[file.ID],
		}
		if id := file.MappingID; id.Valid {
			if mappings[id.V] == nil {
				mappings[id.V] = nativeMapping(source.Mappings[id.V])
			}
			inputs[i].Mapping = mappings[id.V]
		}
	}
	return inputs, nil
}

// nativeMapping is empty, which no file fits, if two of the names differ only in case.
func nativeMapping(fields catalog.NameMapping) native.Mapping {
	fields = slices.DeleteFunc(slices.Clone(fields), isFromPath)
	columns := map[catalog.Optional]int64{}
	for _, field := range fields {
		columns[catalog.Some(field.ID)] = field.ColumnID
	}
	mapping := native.Mapping{}
	for _, field := range fields {
		mapping[native.MappedName{Parent: columns[field.Parent], Name: strings.ToLower(field.Source)}] = field.ColumnID
	}
	if len(mapping) != len(fields) {
		clear(mapping)
	}
	return mapping
}

// Write divides the source's rows among new files, and reads each back. Rows go by their [Number].
// It returns a file for each output, also if it fails. The caller must [Sync] them before it commits.
func (m *Merge) Write(ctx context.Context, outputs []Output, dropped []uint32) ([]Written, error) {
	files, err := m.files.writeNatively(ctx, m.source.Columns, outputs, func(outputs []native.Output) ([]native.Written, error) {
		return m.inspection.Merge(ctx, outputs, dropped)
	})
	return files, explainInput(ctx, err)
}

func explainInput(ctx context.Context, err error) error {
	input, ok := errors.AsType[*native.InputError](err)
	if !ok || ctx.Err() != nil || errors.Is(err, ErrAltered) {
		return err
	}
	// The input may be a copy, which has kept the file's name.
	return problem.New("the file %s cannot be merged: %v", filepath.Base(input.Path), input.Err).
		Hint("%s says whether it is damaged; if it is not, please report this", remedy.DeepCheck).Because(err)
}
