package native

import "encoding/binary"

// Numbers of eight bytes mostly compress to the same two elements each: a literal of the lower bytes, and a copy of the upper ones.
// The library takes one element at a time. A loop that expects the same pair again is about three times as fast.

// decodeWords fills a page from a block of Snappy that has exactly so many bytes.
// It gives up on a block that is damaged or has few such pairs, which is then one for the library.
func decodeWords(page, block []byte) bool {
	// The pairs may be interrupted once in so many bytes, and some more times.
	const bytesPerRun, spareRuns = 32, 64
	size, from := binary.Uvarint(block)
	if from <= 0 || size != uint64(len(page)) {
		return false
	}
	at := 0
	for runs := 0; from < len(block) && runs <= at/bytesPerRun+spareRuns; runs++ {
		before := at
		at, from = decodePairs(page, block, at, from)
		if at > before {
			continue
		}
		var ok bool
		at, from, ok = decodeElement(page, block, at, from)
		if !ok {
			return false
		}
	}
	return at == len(page) && from == len(block)
}

// decodeElement decodes one of any kind, and returns where the page and the block go on.
func decodeElement(page, block []byte, at, from int) (_, _ int, ok bool) {
	length, distance, header := readElement(block[from:])
	from += header
	switch {
	case header == 0 || length > len(page)-at:
		return 0, 0, false
	case distance == isLiteral && length <= len(block)-from:
		from += copy(page[at:], block[from:from+length])
	case distance > 0 && distance <= at:
		// A copy may be longer than its distance, and then repeats itself.
		for done := 0; done < length; {
			done += copy(page[at+done:at+length], page[at-distance:at+done])
		}
	default:
		return 0, 0, false
	}
	return at + length, from, true
}

// isLiteral stands for the distance of an element that is no copy.
const isLiteral = -1

// readElement reads the header at the start of some bytes. Its size is 0 if it is cut off.
func readElement(rest []byte) (length, distance, size int) {
	var padded [wordSize]byte
	copy(padded[:], rest)
	upper, after := int(padded[0]>>2), int(littleEndian.Uint32(padded[1:]))
	switch kind := padded[0] & 3; {
	case kind == literalTag && upper < longestInTag:
		length, distance, size = upper+1, isLiteral, 1
	case kind == literalTag:
		size = 2 + upper - longestInTag
		length, distance = after&(1<<(8*(size-1))-1)+1, isLiteral
	case kind == nearCopyTag:
		length, distance, size = upper&7+shortestWindow, upper>>3<<8|after&0xff, 2
	case kind == farCopyTag:
		length, distance, size = upper+1, after&0xffff, 3
	default:
		length, distance, size = upper+1, after, 5
	}
	if size > len(rest) {
		return 0, 0, 0
	}
	return length, distance, size
}

// decodePairs decodes pairs while their literals are as long as the first one's. It leaves the block's last bytes.
func decodePairs(page, block []byte, at, from int) (_, _ int) {
	switch block[from] {
	case 0<<2 | literalTag:
		return decodePairsWith[[1]byte](page, block, at, from)
	case 1<<2 | literalTag:
		return decodePairsWith[[2]byte](page, block, at, from)
	case 2<<2 | literalTag:
		return decodePairsWith[[3]byte](page, block, at, from)
	case 3<<2 | literalTag:
		return decodePairsWith[[4]byte](page, block, at, from)
	}
	return at, from
}

// decodePairsWith takes the literal's length from a type, so that its shifts and masks are constants.
func decodePairsWith[Literal [1]byte | [2]byte | [3]byte | [4]byte](page, block []byte, at, from int) (_, _ int) {
	var literal Literal
	length, copied := uint64(len(literal)), uint64(wordSize-len(literal))
	shift, literalMask := 8*(1+length), uint64(1)<<(8*length)-1
	near := (length-1)<<2 | literalTag | ((copied-shortestWindow)<<2|nearCopyTag)<<shift
	far := (length-1)<<2 | literalTag | ((copied-1)<<2|farCopyTag)<<shift
	page, block = page[:len(page):len(page)], block[:len(block):len(block)]
	for at+wordSize <= len(page) && from+wordSize < len(block) {
		pair := littleEndian.Uint64(block[from : from+wordSize])
		distance, size := int(pair>>(shift+8)&0xff|pair>>(shift-3)&0x700), 3+len(literal)
		if pair&(0xff|0x1f<<shift) != near {
			if pair&(0xff|0xff<<shift) != far {
				break
			}
			distance, size = int(pair>>(shift+8)&0xffff), 4+len(literal)
		}
		if distance < wordSize || distance > at {
			break
		}
		earlier := littleEndian.Uint64(page[at-distance : at-distance+wordSize])
		littleEndian.PutUint64(page[at:at+wordSize], pair>>8&literalMask|earlier&^literalMask)
		at += wordSize
		from += size
	}
	return at, from
}
