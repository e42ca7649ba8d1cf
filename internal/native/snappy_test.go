package native

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
)

func TestValuesOfOneLengthCompressAboutAsWellAsWithTheLibrary(t *testing.T) {
	const values = 40_000
	random := rand.New(rand.NewPCG(1, 2))
	number := littleEndian.AppendUint64
	for name, test := range map[string]struct {
		add      func(page []byte, i uint64) []byte
		byWindow bool
	}{
		"serial": {number, true},
		"small":  {func(page []byte, _ uint64) []byte { return number(page, random.Uint64N(1_000_000)) }, true},
		"token":  {func(page []byte, _ uint64) []byte { return fmt.Appendf(page, "\x10\x00\x00\x00%016x", random.Uint64()) }, true},
		"times":  {func(page []byte, i uint64) []byte { return number(page, 1_700_000_000_000_000+i*1_000_000) }, true},
		"runs":   {func(page []byte, i uint64) []byte { return number(page, i/8) }, false},
		"random": {func(page []byte, _ uint64) []byte { return number(page, random.Uint64()) }, false},
	} {
		plain := plainPage{bytes: []byte("levels"), levelsSize: len("levels"), values: values}
		for i := range uint64(values) {
			plain.bytes = test.add(plain.bytes, i)
		}
		block, general := new(snappyEncoder).encode(nil, &field{}, plain), s2.EncodeSnappy(nil, plain.bytes)
		decoded, err := snappy.DecodeStrict(nil, block)
		must(t, err)
		if !bytes.Equal(decoded, plain.bytes) || bytes.Equal(block, general) == test.byWindow {
			t.Errorf("%s: the block is another page's, or was made the other way", name)
		}
		if float64(len(block)) > 1.05*float64(len(general)) {
			t.Errorf("%s takes %d bytes, and %d with the library", name, len(block), len(general))
		}
	}
}

// FuzzFragment expects the elements that are taken for a fragment to give the library the same bytes, and to be taken if they do.
func FuzzFragment(f *testing.F) {
	for _, page := range [][]byte{bytes.Repeat([]byte("abcdefgh12"), 40), fmt.Append(nil, rand.New(rand.NewPCG(1, 2)).Perm(2000))} {
		block := s2.EncodeSnappy(nil, page)
		_, start := binary.Uvarint(block)
		f.Add(block[start:], uint16(len(page)))
		f.Add(append(block[start:], "more"...), uint16(len(page)))
		f.Add(block[start:], uint16(len(page)-1))
	}
	f.Fuzz(func(t *testing.T, elements []byte, length uint16) {
		fragment := make([]byte, length)
		size, ok := decodeFragment(fragment, elements)
		if ok {
			elements = elements[:size]
		}
		want, err := snappy.DecodeStrict(nil, append(binary.AppendUvarint(nil, uint64(length)), elements...))
		if ok != (err == nil) || (ok && !bytes.Equal(fragment, want)) {
			t.Errorf("it is decoded: %t, and the library says %v", ok, err)
		}
	})
}

// FuzzWindow expects standard Snappy of any page, by any window.
func FuzzWindow(f *testing.F) {
	f.Add(bytes.Repeat([]byte("abcdefgh12"), 40), uint8(2), uint8(1), uint8(0), uint8(3))
	f.Add(append(make([]byte, 100), bytes.Repeat([]byte("abcdefg"), 30)...), uint8(0), uint8(0), uint8(4), uint8(0))
	var words []byte // of which some have a copy, near or far, and some lie in long literals
	for i := range uint64(3000) {
		words = littleEndian.AppendUint64(words, mix(i%(1+i/4), min(i/100%3, 1)*i))
	}
	for before := range uint8(longestWindow) {
		f.Add(words, uint8(0), before, before/2, before%3)
	}
	f.Fuzz(func(t *testing.T, page []byte, stride, before, length, first uint8) {
		if len(page) == 0 {
			return
		}
		w := window{int(before % longestWindow), shortestWindow + int(length%(longestWindow-shortestWindow+1))}
		decoded, err := snappy.DecodeStrict(nil, w.encode(nil, page, int(first), longestWindow+int(stride)))
		must(t, err)
		if !bytes.Equal(decoded, page) {
			t.Error("the block is another page's")
		}
	})
}

// numberBlocks are pages of numbers as both encoders compress them.
func numberBlocks(values int) map[string][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	blocks := map[string][]byte{}
	for name, number := range map[string]func(i uint64) uint64{
		"serial": func(i uint64) uint64 { return i },
		"times":  func(i uint64) uint64 { return 1_700_000_000_000_000 + i*1_000_000 },
		"small":  func(uint64) uint64 { return random.Uint64N(1_000_000) },
		"large":  func(uint64) uint64 { return random.Uint64N(1 << 39) },
		"runs":   func(i uint64) uint64 { return i / 8 },
	} {
		plain := plainPage{bytes: []byte("levels"), levelsSize: len("levels"), values: values}
		for i := range uint64(values) {
			plain.bytes = littleEndian.AppendUint64(plain.bytes, number(i))
		}
		blocks["own "+name], blocks["library's "+name] = new(snappyEncoder).encode(nil, &field{}, plain), s2.EncodeSnappy(nil, plain.bytes)
	}
	return blocks
}

// decodesAsTheLibrary reports whether [decodeWords] takes a block, and fails unless it then agrees.
func decodesAsTheLibrary(t *testing.T, block []byte) bool {
	t.Helper()
	const longest = 1 << 20
	size, _ := binary.Uvarint(block)
	page := make([]byte, min(size, longest))
	if !decodeWords(page, block) {
		return false
	}
	if want, err := snappy.DecodeStrict(nil, block); err != nil || !bytes.Equal(page, want) {
		t.Fatalf("the library decodes another page (%v) from %x", err, block)
	}
	return true
}

func TestPagesOfNumbersDecodeAsWithTheLibrary(t *testing.T) {
	for name, block := range numberBlocks(40_000) {
		isRegular := slices.Contains([]string{"own serial", "own times", "own small"}, name)
		if !decodesAsTheLibrary(t, block) && isRegular {
			t.Errorf("%s was left to the library", name)
		}
	}
}

func TestADamagedPageOfNumbersDecodesAsWithTheLibraryOrNotAtAll(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, whole := range numberBlocks(sampledValues) {
		for range 1000 {
			block := bytes.Clone(whole)
			block[random.IntN(1+random.IntN(len(block)))] ^= 1 << random.IntN(8)
			decodesAsTheLibrary(t, block)
			if decodesAsTheLibrary(t, whole[:random.IntN(len(whole))]) {
				t.Fatal("a block that is cut short was decoded")
			}
		}
	}
}

func FuzzWords(f *testing.F) {
	for _, block := range numberBlocks(100) {
		f.Add(block)
	}
	f.Fuzz(func(t *testing.T, block []byte) { decodesAsTheLibrary(t, block) })
}
