package native

import (
	"encoding/binary"
	"math"
	"slices"
)

const wordSize = 8

// A window is at least as long as Snappy's shortest copy, and fits a machine word.
const shortestWindow, longestWindow = 4, wordSize

// window is the bytes, before or at the start of each value, that are looked for in the values before it.
type window struct{ before, length int }

// The tags of Snappy's elements.
const literalTag, nearCopyTag, farCopyTag = 0, 1, 2

// longestInTag is the longest literal whose tag holds its length.
const longestInTag = 60

// A copy from less than nearest bytes back takes two bytes, and one from up to farthest takes three.
const nearest, farthest = 1 << 11, math.MaxUint16

// slotBits is the size of the hash by which recent windows are found.
const slotBits = 13

// encode writes a block in which each window that a recent value has too is a copy, and all else is literal.
func (w window) encode(into, page []byte, first, stride int) []byte {
	if stride == wordSize && w.length < wordSize && first+2*wordSize <= len(page) && len(page) <= wordSize*math.MaxUint16 {
		return w.encodeWords(into, page, first+stride-w.before)
	}
	type short = [16]byte
	var recent [1 << slotBits]uint32
	// A copy saves at least the byte that the tag of a short literal takes.
	block := slices.Grow(into[:0], len(page)+len(page)/len(short{})+64)
	block = block[:cap(block)]
	end, done := binary.PutUvarint(block, uint64(len(page))), 0
	mask := ^uint64(0) >> (64 - 8*w.length)
	for at := first + stride - w.before; at+len(short{}) <= len(page); at += stride {
		key := littleEndian.Uint64(page[at:at+8]) & mask
		slot := &recent[key*goldenRatio>>(64-slotBits)]
		earlier := int(*slot)
		*slot = uint32(at)
		distance := at - earlier
		if littleEndian.Uint64(page[earlier:earlier+8])&mask != key || distance > farthest {
			continue
		}
		switch length := at - done; {
		case length > len(short{}):
			end = len(appendLiteral(block[:end], page[done:at]))
		case length > 0:
			element := block[end : end+1+len(short{})]
			element[0] = byte(length-1)<<2 | literalTag
			*(*short)(element[1:]) = short(page[done : done+len(short{})])
			end += 1 + length
		}
		element, size := distance<<8|(w.length-1)<<2|farCopyTag, 3
		if near := distance&0xff<<8 | distance>>8<<5 | (w.length-shortestWindow)<<2 | nearCopyTag; distance < nearest {
			element, size = near, 2
		}
		littleEndian.PutUint32(block[end:end+4], uint32(element))
		end += size
		done = at + w.length
	}
	return appendLiteral(block[:end], page[done:])
}

// encodeWords is [window.encode] for the commonest values, those of eight bytes. From start on, each word begins with a window.
func (w window) encodeWords(into, page []byte, start int) []byte {
	words := as[uint64](page[start:])
	block := slices.Grow(into[:0], len(page)+len(words)+64)
	block = appendLiteral(binary.AppendUvarint(block, uint64(len(page))), page[:start])
	block = block[:w.putWords(block[:cap(block)], len(block), words)]
	if rest := page[start+wordSize*len(words):]; len(rest) > 0 {
		block = appendLiteral(block, rest)
	}
	return block
}

// putWords returns where the block then ends. A word's copy and the literal of its other bytes take one store.
//
//go:noinline
func (w window) putWords(block []byte, end int, words []uint64) int {
	var recent [1 << slotBits]uint16
	shift, restSize := 8*w.length&63, 1+wordSize-w.length
	mask, restTag := uint64(1)<<shift-1, uint64(wordSize-w.length-1)<<2|literalTag
	nearTags := restTag<<16 | uint64(w.length-shortestWindow)<<2 | nearCopyTag
	farTags := restTag<<24 | uint64(w.length-1)<<2 | farCopyTag
	literalAt := -1 // the last literal's tag, which a word without a copy may lengthen
	// Numbers that rise slowly have the window of the one before, and need no lookup. For others that would be a poor guess.
	before, againTags, compared := ^words[0], nearTags|wordSize<<8, mask
	if !mostlyRepeat(words, mask) {
		compared = math.MaxUint64
	}
	for i, word := range words {
		to := block[end : end+1+wordSize : end+1+wordSize]
		isAsBefore := (word^before)&compared == 0
		before = word
		if isAsBefore {
			littleEndian.PutUint64(to, word>>shift<<24|againTags)
			literalAt = end + 2
			end = literalAt + restSize
			continue
		}
		slot := &recent[(word&mask)*goldenRatio>>(64-slotBits)]
		earlier := int(*slot)
		*slot = uint16(i)
		distance := uint64(i-earlier) * wordSize
		if (words[earlier]^word)&mask != 0 || distance-1 >= farthest {
			if literalAt >= 0 && block[literalAt] < (longestInTag-wordSize)<<2 {
				block[literalAt] += wordSize << 2
			} else {
				to[0], to = (wordSize-1)<<2|literalTag, to[1:]
				literalAt = end
				end++
			}
			littleEndian.PutUint64(to, word)
			end += wordSize
			continue
		}
		rest := word >> shift << 24
		elements, size := (rest|distance)<<8|farTags, 3
		if near := rest | distance&0xff<<8 | distance>>8<<5 | nearTags; distance < nearest {
			elements, size = near, 2
		}
		littleEndian.PutUint64(to, elements)
		literalAt = end + size
		end = literalAt + restSize
	}
	return end
}

// mostlyRepeat reports whether most of the first words have some bits as the one before has them.
func mostlyRepeat(words []uint64, bits uint64) bool {
	const sampled, fewest = 64, 48
	var same int
	for i := 1; i < min(len(words), sampled); i++ {
		if (words[i]^words[i-1])&bits == 0 {
			same++
		}
	}
	return same >= fewest
}

// appendLiteral takes at least one byte.
func appendLiteral(block, literal []byte) []byte {
	const lengthInFourBytes = 63
	if len(literal) <= longestInTag {
		return append(append(block, byte(len(literal)-1)<<2|literalTag), literal...)
	}
	block = append(block, lengthInFourBytes<<2|literalTag)
	return append(littleEndian.AppendUint32(block, uint32(len(literal)-1)), literal...)
}
