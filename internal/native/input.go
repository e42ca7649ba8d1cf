package native

import (
	"crypto/cipher"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// Input is a local data file of the lake.
type Input struct {
	Path string
	Rows int64
	// Key is in base64, or empty if the file is not encrypted.
	Key string
	// FirstRow is the id of its first row, which counts unless the file stores ids.
	FirstRow sql.Null[int64]
	// Snapshot inserted all of its rows. If it is NULL, the file stores each row's.
	Snapshot sql.Null[int64]
	// Imported means that it was not written for the lake. Such a file may have a Mapping.
	Imported bool
	Mapping  Mapping
	// Constants has, by id, what columns without fields read as if the file lacks them. They are as a [Row]'s values.
	Constants map[int64]any
}

// inputFile is an input with all that a merge needs of its footer, which is read only once.
type inputFile struct {
	Input
	// span numbers its rows among those of all inputs.
	span
	cipher      cipher.AEAD // nil if it is not encrypted
	knownWriter bool
	// storages has one for each field.
	storages []storage
	// constants has one row of each field that the file lacks and has a constant for.
	constants map[int]*vector
	groups    []inputGroup
}

// inputGroup is a row group that has rows.
type inputGroup struct {
	file *inputFile
	span
	// uncompressed is the size of its pages.
	uncompressed int64
	// chunks has one for each field.
	chunks []inputChunk
}

// inputChunk says where a field's pages are. It is empty if the values do not come from the file.
type inputChunk struct {
	offset, bloomOffset                   int64
	size, uncompressed, values, bloomSize int32
	codec                                 format.CompressionCodec
}

// inputChunkBytes is the memory that one takes.
const inputChunkBytes = 40

func (c *inputChunk) isStored() bool { return c.values > 0 }

// decodedSize is the most that a field of the group takes in a vector.
func (g *inputGroup) decodedSize(f *field, field int) vectorSize {
	c := &g.chunks[field]
	size := vectorSize{levels: max(int64(c.values), int64(g.rows()))}
	if f.width == 0 {
		size.heap = int64(c.uncompressed)
	}
	if constant := g.file.constants[field]; constant != nil {
		size.heap = int64(len(constant.heap))
	}
	return size
}

// footerReader reads the footers of one input after another.
type footerReader struct {
	parquetFile
	binding
	pageReader
	fields []field
	// last has the storages of the input before, which the next mostly shares.
	last []storage
}

var errRowCount = errors.New("a file has another number of rows than the catalog says")

// describe opens an input, and sees that the pages of its fields can be decoded. Its first row gets the number start.
func (r *footerReader) describe(input Input, start uint32) (*inputFile, error) {
	if err := r.open(input.Path); err != nil {
		return nil, err
	}
	defer r.close()
	file := &inputFile{Input: input, span: span{start, start}}
	return file, recovering(func() error { return r.fill(file) })
}

func (r *footerReader) fill(file *inputFile) error {
	if err := r.readFooter(file.Key); err != nil {
		return err
	}
	if err := r.bind(r.meta.Schema, file.Input, r.fields); err != nil {
		return err
	}
	if !slices.EqualFunc(r.last, r.storages, storage.isLike) {
		r.last, r.storages = r.storages, nil
	}
	file.cipher, file.knownWriter, file.storages = r.cipher, r.hasKnownWriter(), r.last
	if err := file.addConstants(r.fields); err != nil {
		return err
	}
	for i := range r.meta.RowGroups {
		g := &r.meta.RowGroups[i]
		switch {
		case g.NumRows < 0 || g.NumRows > file.Rows-int64(file.rows()):
			return errRowCount
		case len(g.Columns) != r.chunks:
			return errSchema
		case g.NumRows > 0:
			if err := r.addGroup(file, g); err != nil {
				return err
			}
		}
	}
	if int64(file.rows()) != file.Rows {
		return errRowCount
	}
	return nil
}

func (file *inputFile) addConstants(fields []field) error {
	for i := 0; i < len(fields) && len(file.Constants) > 0; i++ {
		f := &fields[i]
		value, has := file.constantOf(f)
		if !has || file.storages[i].chunk >= 0 {
			continue
		}
		if file.constants == nil {
			file.constants = map[int]*vector{}
		}
		file.constants[i] = new(vector)
		if !file.constants[i].addValue(f, value) {
			return fmt.Errorf("the column %s has a constant of the type %T", f.names[0], value)
		}
	}
	return nil
}

func (input *Input) constantOf(f *field) (value any, has bool) {
	value, has = input.Constants[int64(f.FieldID)]
	return value, has && len(f.path) == 1
}

func (r *footerReader) addGroup(file *inputFile, g *format.RowGroup) error {
	rows := span{file.end, file.end + uint32(g.NumRows)}
	added := inputGroup{file: file, span: rows, uncompressed: g.TotalByteSize, chunks: make([]inputChunk, len(r.fields))}
	for i := range r.fields {
		f, s := &r.fields[i], &file.storages[i]
		if s.chunk < 0 || (f.FieldID == SnapshotField && file.Snapshot.Valid) {
			continue
		}
		meta := &g.Columns[s.chunk].MetaData
		miscounted := meta.NumValues < g.NumRows || (f.maxRepetition == 0 && meta.NumValues > g.NumRows)
		if miscounted || g.Columns[s.chunk].FilePath != "" {
			return fmt.Errorf("a file stores the column %s in another way", f.names[0])
		}
		if err := r.checkChunk(f, s, meta); err != nil {
			return err
		}
		added.chunks[i] = inputChunk{
			offset: startOf(meta), size: int32(meta.TotalCompressedSize), uncompressed: int32(meta.TotalUncompressedSize),
			values: int32(meta.NumValues), codec: meta.Codec, bloomOffset: meta.BloomFilterOffset, bloomSize: meta.BloomFilterLength,
		}
	}
	file.groups = append(file.groups, added)
	file.end = rows.end
	return nil
}

func (r *footerReader) checkChunk(f *field, s *storage, meta *format.ColumnMetaData) error {
	if codecs[meta.Codec] == nil {
		return fmt.Errorf("a column is compressed with %s", meta.Codec)
	}
	for _, size := range [...]int64{meta.NumValues, meta.TotalCompressedSize, meta.TotalUncompressedSize} {
		if size < 0 || size > maxVectorBytes {
			return errTooLarge
		}
	}
	unknown := func(encoding format.Encoding) bool { return encoding != format.RLE && !f.decodes(s, encoding) }
	if r.hasKnownWriter() && len(meta.Encoding) > 0 && !slices.ContainsFunc(meta.Encoding, unknown) {
		return nil
	}
	if r.cipher != nil {
		return errors.New("an encrypted file has another writer, or another encoding")
	}
	end := startOf(meta) + meta.TotalCompressedSize
	var uncompressed int64
	for at := startOf(meta); at < end; {
		start, err := r.read(at, min(end-at, maxHeaderSize))
		if err != nil {
			return err
		}
		p, err := r.readHeader(start)
		if err != nil {
			return err
		}
		if err := p.check(f, s); err != nil {
			return err
		}
		at += int64(len(p.header)) + int64(p.CompressedPageSize)
		uncompressed += int64(p.UncompressedPageSize)
	}
	if uncompressed > meta.TotalUncompressedSize {
		return errors.New("a column is larger than its footer says")
	}
	return nil
}
