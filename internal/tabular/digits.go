package tabular

import "math/bits"

// These take eight bytes at a time, since the end of a loop over single digits is guessed wrong for nearly every number.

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
