package tabular

import (
	"math/bits"
	"strings"
)

// These take eight bytes at a time. The end of a loop over single ones is guessed wrong for nearly every value,
// and the library's searches take longer to start than a value takes to read.

const eachByte = 0x0101010101010101

// firstEight needs a text of at least eight bytes. The compiler makes one load of it.
func firstEight(text string) uint64 {
	_ = text[7]
	return uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24 |
		uint64(text[4])<<32 | uint64(text[5])<<40 | uint64(text[6])<<48 | uint64(text[7])<<56
}

// skipDigits returns the offset of the first byte from at on that is no digit.
func skipDigits(text string, at int) int {
	for ; at <= len(text)-8; at += 8 {
		// Only a digit's value stays below 0x80 when 0x76 is added.
		values := firstEight(text[at:]) ^ '0'*eachByte
		if others := (values + 0x76*eachByte | values) & (0x80 * eachByte); others != 0 {
			return at + bits.TrailingZeros64(others)/8
		}
	}
	for at < len(text) && text[at]-'0' <= 9 {
		at++
	}
	return at
}

// nextSpecial returns the offset of the first quote, control character or other given byte from at on, or the text's end.
func nextSpecial(text string, at int, other byte) int {
	for others := uint64(other) * eachByte; at <= len(text)-8; at += 8 {
		eight := firstEight(text[at:])
		if found := below(eight, ' ') | below(eight^'"'*eachByte, 1) | below(eight^others, 1); found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && text[at] >= ' ' && text[at] != '"' && text[at] != other {
		at++
	}
	return at
}

// below sets the highest bit of the first byte that is less than a limit, which may be up to 0x80. It may set later ones too.
func below(eight, limit uint64) uint64 { return (eight - limit*eachByte) &^ eight & (0x80 * eachByte) }

// mayHaveBraces is false if no opening brace stands before a capital.
func mayHaveBraces(text string) bool {
	at := strings.IndexByte(text, '{')
	if at < 0 {
		return false
	}
	for ; at < len(text)-8; at += 8 {
		// The capitals, and a few signs, have the same three upper bits as @.
		if below(firstEight(text[at:])^'{'*eachByte|(firstEight(text[at+1:])^'@'*eachByte)&(0xe0*eachByte), 1) != 0 {
			return true
		}
	}
	return hasBraces(text[at:])
}

func cutDigits(text string) (digits, rest string) {
	end := skipDigits(text, 0)
	return text[:end], text[end:]
}

// appendDigits stops once the number has reached a limit, which may be up to 1e17.
func appendDigits(number uint64, digits string, limit uint64) uint64 {
	for ; len(digits) >= 8 && number < 1e9; digits = digits[8:] {
		// Neighbours are joined to numbers of two digits, then of four, then of eight.
		values := firstEight(digits) - '0'*eachByte
		values = (values*10 + values>>8) & 0x00ff00ff00ff00ff
		values = (values*100 + values>>16) & 0x0000ffff0000ffff
		number = number*1e8 + (values*10000+values>>32)&0xffffffff
	}
	for ; digits != "" && number < limit; digits = digits[1:] {
		number = 10*number + uint64(digits[0]-'0')
	}
	return number
}
