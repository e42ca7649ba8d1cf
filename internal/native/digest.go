package native

import (
	"bytes"
	"math/bits"
)

// digest is a sum over a vector's rows that changes with any level or value, and with the number of the row that has it.
// The rows have the given numbers, or if there are none count up from base. It makes no use of a [rowIndex], and so checks that too.
func (f *field) digest(v *vector, numbers []uint32, base uint32) (sum uint64) {
	stride, data := f.stride(), v.data
	if f.hasValueForEachRow(v) {
		switch levels := uint64(f.maxDefinition) << levelsShift; stride {
		case 4:
			return digestWithoutNulls(as[uint32](data), numbers, base, levels)
		case 8:
			return digestWithoutNulls(as[uint64](data), numbers, base, levels)
		}
	}
	var row uint32
	var hash uint64
	for i, definition := range v.definitions {
		var repetition byte
		if f.maxRepetition > 0 {
			repetition = v.repetitions[i]
		}
		if repetition == 0 {
			hash = uint64(base + row)
			if numbers != nil {
				hash = uint64(numbers[row])
			}
			row++
		}
		var value uint64
		if definition == f.maxDefinition {
			value, data = word(data, stride), data[stride:]
		}
		hash = mix(hash+(uint64(repetition)<<8|uint64(definition))<<levelsShift, value)
		sum += hash
	}
	return sum + uint64(len(data))
}

func (f *field) hasValueForEachRow(v *vector) bool {
	rows := len(v.definitions)
	return f.maxRepetition == 0 && f.count(v) == rows && bytes.Count(v.definitions, []byte{f.maxDefinition}) == rows
}

// levelsShift puts a value's levels above its row's number.
const levelsShift = 48

// digestWithoutNulls keeps the constants of [mix] out of its loops.
func digestWithoutNulls[T uint32 | uint64](values []T, numbers []uint32, base uint32, levels uint64) (sum uint64) {
	first, second := levels+mixFirst, uint64(mixSecond)
	if numbers == nil {
		first += uint64(base)
		for i, value := range values {
			sum += fold(first+uint64(i), uint64(value)^second)
		}
		return sum
	}
	for i, number := range numbers[:len(values)] {
		sum += fold(first+uint64(number), uint64(values[i])^second)
	}
	return sum
}

func word(data []byte, stride int) uint64 {
	switch stride {
	case 8:
		return littleEndian.Uint64(data)
	case 4:
		return uint64(littleEndian.Uint32(data))
	case 1:
		return uint64(data[0])
	}
	return mix(littleEndian.Uint64(data), littleEndian.Uint64(data[8:]))
}

const mixFirst, mixSecond = 0xa0761d6478bd642f, 0xe7037ed1a0b428db

// mix is like the step of wyhash.
func mix(a, b uint64) uint64 { return fold(a+mixFirst, b^mixSecond) }

func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}
