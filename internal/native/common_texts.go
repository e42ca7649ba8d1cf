package native

import "slices"

// mostCommonBytes stay within the processor's cache.
const mostCommonBytes = 512 << 10

// commonTexts has the entries of a field's dictionaries once for all inputs.
// Rows from many inputs then have equal offsets for equal texts, which need be neither copied nor hashed.
type commonTexts struct {
	// room is how many bytes the heap may take. The vectors that get such offsets keep as many free at the start of theirs.
	room    int
	heap    []byte
	offsets map[string]uint32
}

// adopt changes a chunk's offsets into those of the common heap, if all its texts are from a dictionary for which there is room.
func (c *commonTexts) adopt(v *vector, r *reader) bool {
	dictionary := as[uint32](r.decoder.dictionary)
	if len(dictionary) == 0 || len(v.heap) > c.room {
		return false
	}
	if last := dictionary[len(dictionary)-1]; dictionary[0] != 0 || int(last)+len(v.entry(last)) != len(v.heap) {
		return false
	}
	if c.offsets == nil {
		c.offsets = map[string]uint32{}
	}
	// No two entries start within the size of an offset.
	r.adopted = slices.Grow(r.adopted[:0], len(v.heap)/offsetSize)[:len(v.heap)/offsetSize]
	for _, own := range dictionary {
		entry := v.entry(own)
		common, isKnown := c.offsets[string(entry)]
		if !isKnown {
			if len(c.heap)+len(entry) > c.room {
				return false
			}
			common, c.heap = uint32(len(c.heap)), append(c.heap, entry...)
			c.offsets[string(entry)] = common
		}
		r.adopted[own/offsetSize] = common
	}
	offsets := as[uint32](v.data)
	for i, own := range offsets {
		offsets[i] = r.adopted[own/offsetSize]
	}
	return true
}
