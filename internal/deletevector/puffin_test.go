package deletevector

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
)

func vectorOf(t testing.TB, positions ...uint32) []byte {
	bitmap, err := roaring.BitmapOf(positions...).ToBytes()
	if err != nil {
		t.Fatal(err)
	}
	return frame(slices.Concat(magic, []byte{1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, bitmap))
}

// container lists the vector of snapshot 9 before that of snapshot 4. Each pair of edits replaces text in its footer.
func container(t testing.TB, edits ...string) []byte {
	later, earlier := vectorOf(t, 1, 2, 5), vectorOf(t, 2)
	const entry = `{"type":"deletion-vector-v1","offset":%d,"length":%d,"properties":{"ducklake-snapshot-id":"%d","cardinality":"%d"}}`
	footer := fmt.Sprintf(`{"blobs":[`+entry+","+entry+"]}", 4, len(later), 9, 3, 4+len(later), len(earlier), 4, 1)
	footer = strings.NewReplacer(edits...).Replace(footer)
	end := binary.LittleEndian.AppendUint64(nil, uint64(len(footer)))
	return slices.Concat([]byte("PFA1"), later, earlier, []byte("PFA1"+footer), end, []byte("PFA1"))
}

func history(file []byte) (text string, err error) {
	var earlier Vector
	err = DecodeFile(file, func(vector Vector) error {
		added, err := vector.Since(earlier)
		earlier = vector
		text += fmt.Sprint(vector.Snapshot, added)
		return err
	})
	return text, err
}

func TestEitherShapeGivesEachPositionItsFirstSnapshot(t *testing.T) {
	for want, file := range map[string][]byte{"{4 true} [2]{9 true} [1 5]": container(t), "{0 false} [3 8]": vectorOf(t, 3, 8)} {
		if got, err := history(file); got != want || err != nil {
			t.Errorf("got %s and %v, want %s", got, err, want)
		}
	}
}

func TestAContainerThatIsUnknownOrDamagedIsRefused(t *testing.T) {
	compressed := container(t)
	compressed[len(compressed)-8] = 1
	for want, c := range map[string]struct {
		file    []byte
		unknown bool
	}{
		`type "deletion-vector-v2"`: {container(t, "-v1", "-v2"), true},
		`compressed with "zstd"`:    {container(t, `"offset"`, `"compression-codec":"zstd","offset"`), true},
		"flags 0x1":                 {compressed, true},
		"names no snapshot":         {container(t, "ducklake-snapshot-id", "other"), false},
		`names the snapshot "-4"`:   {container(t, `id":"4"`, `id":"-4"`), false},
		"lacks positions":           {container(t, `id":"4"`, `id":"12"`), false},
		"has 3 positions where":     {container(t, `ity":"3"`, `ity":"2"`), false},
		"lies outside":              {container(t, `"offset":4,`, `"offset":9223372036854775807,`), false},
		"lists no":                  {container(t, "blobs", "others"), false},
		"cut short":                 {container(t)[:60], false},
	} {
		_, err := history(c.file)
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrUnknown) != c.unknown {
			t.Errorf("want %s, got %v", want, err)
		}
	}
}

func FuzzDecodeFile(f *testing.F) {
	f.Add(container(f))
	f.Fuzz(func(t *testing.T, file []byte) {
		_ = DecodeFile(file, func(vector Vector) error {
			if !slices.IsSorted(vector.Positions) || vector.Snapshot.V < 0 {
				t.Fatalf("decoded %v", vector)
			}
			return nil
		})
	})
}
