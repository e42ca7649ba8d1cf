package native

// DuckDB's Snappy compresses each fragment of 64 KiB without looking back, so a long page can be decompressed as it is needed.
// The library decodes only whole blocks, and nothing but decoding tells where a fragment's elements end.
const fragmentSize = 64 << 10

// decodeFragment fills a fragment from the first elements, and returns their size.
// It fails if they run out, look back before the fragment, or do not end with it.
func decodeFragment(fragment, elements []byte) (size int, ok bool) {
	for at := 0; at < len(fragment); {
		at, size = decodeShort(fragment, elements, at, size)
		if at == len(fragment) {
			break
		}
		at, size, ok = decodeElement(fragment, elements, at, size)
		if !ok {
			return 0, false
		}
	}
	return size, true
}

// copyForms says what each tag of a copy means. One with a distance of four bytes gets none.
var copyForms = func() (forms [256]struct{ length, distanceMask, upperDistance uint16 }) {
	for tag := range forms {
		length, distance, size := readElement([]byte{byte(tag), 0, 0, 0, 0})
		forms[tag].length = uint16(length)
		if kind := tag & 3; kind == nearCopyTag || kind == farCopyTag {
			forms[tag].distanceMask, forms[tag].upperDistance = uint16(1<<(8*(size-1))-1), uint16(distance)
		}
	}
	return forms
}()

// decodeShort decodes elements while each can be moved as 16 bytes, which takes no call. It leaves the last ones.
func decodeShort(page, block []byte, at, from int) (_, _ int) {
	type short = [16]byte
	const most = len(short{})
	page, block = page[:len(page):len(page)], block[:len(block):len(block)]
	for at+most <= len(page) && from+1+most <= len(block) {
		element, to := block[from:from+1+most], (*short)(page[at:at+most])
		tag := int(element[0])
		kind, length := tag&3, tag>>2+1
		if kind == literalTag {
			if length > most {
				break
			}
			*to = short(element[1:])
			at, from = at+length, from+1+length
			continue
		}
		// Nothing foretells whether a copy is near or far, so a table is faster than a branch.
		form := &copyForms[tag]
		length = int(form.length)
		distance := int(littleEndian.Uint16(element[1:])&form.distanceMask | form.upperDistance)
		if length > most || distance < length || distance > at {
			break
		}
		earlier := page[at-distance : at-distance+most]
		first, second := littleEndian.Uint64(earlier), littleEndian.Uint64(earlier[wordSize:])
		littleEndian.PutUint64(to[:], first)
		littleEndian.PutUint64(to[wordSize:], second)
		at, from = at+length, from+1+kind
	}
	return at, from
}
