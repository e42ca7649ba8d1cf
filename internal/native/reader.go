package native

import "fmt"

// reader decodes the fields of inputs.
type reader struct {
	parquetFile
	fields  []field
	decoder decoder
	// adopted is a buffer of [commonTexts.adopt].
	adopted []uint32
}

func newReader(l *layout, maxBytes int) *reader {
	return &reader{parquetFile: parquetFile{maxBytes: maxBytes}, fields: l.fields, decoder: decoder{maxBytes: maxBytes}}
}

// blame has work's failure name the input.
func (file *inputFile) blame(work func() error) error {
	if err := recovering(work); err != nil {
		return &InputError{Path: file.Path, Err: err}
	}
	return nil
}

// withOpen has an input open while work runs.
func (r *reader) withOpen(file *inputFile, work func() error) error {
	return file.blame(func() error {
		if err := r.open(file.Path); err != nil {
			return err
		}
		defer r.close()
		return work()
	})
}

// appendChunks appends those of all fields in a group of the open input. It reads neighbours together.
func (r *reader) appendChunks(to []byte, g *inputGroup) (_ []byte, err error) {
	var start, end int64
	for i := range g.chunks {
		c := &g.chunks[i]
		if c.size > 0 && c.offset != end {
			if to, err = r.appendPart(to, start, end-start); err != nil {
				return to, err
			}
			start, end = c.offset, c.offset
		}
		end += int64(c.size)
	}
	return r.appendPart(to, start, end-start)
}

// add is [reader.addChunk] for a chunk that it reads from the open input.
func (r *reader) add(into *vector, g *inputGroup, field int) error {
	stored, err := r.read(g.chunks[field].offset, int64(g.chunks[field].size))
	if err == nil {
		_, err = r.addChunk(into, g, field, stored)
	}
	return err
}

// addChunk adds a field's values in a group to a vector, as the extension reads them. It returns the chunk's pages, decrypted.
func (r *reader) addChunk(into *vector, g *inputGroup, field int, stored []byte) (pages []byte, err error) {
	f, c, file := &r.fields[field], &g.chunks[field], g.file
	before := f.count(into)
	switch pages = stored; {
	case c.isStored():
		if file.cipher != nil {
			if pages, err = decryptPages(file.cipher, stored); err != nil {
				return nil, err
			}
		}
		err = r.decoder.decode(into, f, &file.storages[field], c.codec, pages, int(c.values), g.rows())
	case isHidden(f.FieldID):
		file.addOrigins(into, f, g.span)
	case file.constants[field] != nil:
		into.addCopies(f, file.constants[field], g.rows())
	default:
		into.addNulls(f, g.rows())
	}
	if err == nil && isHidden(f.FieldID) && f.count(into) != before+g.rows() {
		err = fmt.Errorf("a row has no %s", f.Name)
	}
	return pages, err
}
