package native

import (
	"bytes"
	"fmt"
	"math/rand/v2"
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
