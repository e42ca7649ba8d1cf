package native

import "github.com/parquet-go/parquet-go/format"

// appendValues appends them in the plain encoding. It gives up on text that takes more than so many bytes.
func (f *field) appendValues(page []byte, v *vector, most int) (_ []byte, fits bool) {
	switch {
	case f.width == 0:
		return appendEntries(page, v, most)
	case f.Type.V == format.Boolean:
		for i, value := range v.data {
			if i%8 == 0 {
				page = append(page, 0)
			}
			page[len(page)-1] |= value << (i % 8)
		}
		return page, true
	}
	return append(page, v.data...), true
}

// appendEntries copies a short entry with what follows it, which takes no call and no choice by its length.
func appendEntries(page []byte, v *vector, most int) (_ []byte, fits bool) {
	type half = [16]byte
	const short = 2 * len(half{})
	start := len(page)
	for _, offset := range as[uint32](v.data) {
		entry, end := v.entry(offset), len(page)
		switch {
		case end-start+len(entry) > most:
			return page, false
		case len(entry) <= short && min(cap(entry), cap(page)-end) >= short:
			from, to := entry[:short], page[end:end+short]
			*(*half)(to), *(*half)(to[len(half{}):]) = half(from), half(from[len(half{}):])
			page = page[:end+len(entry)]
		default:
			page = append(reserve(page, len(entry)), entry...)
		}
	}
	return page, true
}
