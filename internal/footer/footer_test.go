package footer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/storage"
)

func TestMain(m *testing.M) { laketest.Main(m) }

// sample has three row groups, of which the first holds only NULL in late.
func sample(t testing.TB) string {
	path := t.TempDir() + "/f.parquet"
	laketest.Plain(t).Exec(`COPY (
		SELECT i - 3000 AS n, if(i >= 2048, i::UINTEGER, NULL) AS late, (i + 2147483000)::UINTEGER AS high,
			(i - 10)::DECIMAL(30, 2) AS d, TIMESTAMPTZ '1969-12-31 23:59:59.5+00' + to_seconds(i) AS ts,
			0.1::FLOAT AS f, 'k' || i AS s, {l: [i], m: MAP {i: true}} AS nested
		FROM range(6000) r(i)) TO ` + laketest.Quote(path) + ` (ROW_GROUP_SIZE 2048, FIELD_IDS {n: 7})`)
	return path
}

func TestBoundsSpanAllRowGroups(t *testing.T) {
	meta, err := Read(t.Context(), storage.New(), sample(t))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range meta.Fields[:7] {
		got = append(got, fmt.Sprintf("%s %d [%s, %s]", f.Type, f.Stats.Nulls.V, f.Stats.Min.String, f.Stats.Max.String))
	}
	const want = `int64 0 [-3000, 2999]
uint32 2048 [2048, 5999]
uint32 0 [2147483000, 2147488999]
decimal(30,2) 0 [-10.00, 5989.00]
timestamptz 0 [1969-12-31 23:59:59.5+00, 1970-01-01 01:39:58.5+00]
float32 0 [0.10000000149011612, 0.10000000149011612]
varchar 0 [k0, k999]`
	if strings.Join(got, "\n") != want {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
	nested := meta.Fields[7].Children
	rightIDs := meta.Fields[0].ID.V == 7 && !meta.Fields[1].ID.Valid
	rightTypes := nested[0].Type == "list" && nested[1].Children[1].Type == "boolean"
	if meta.Rows != 6000 || !rightIDs || !rightTypes {
		t.Errorf("got %+v", meta)
	}
}

func TestAnAbsurdLengthIsDamage(t *testing.T) {
	path := t.TempDir() + "/f.parquet"
	if err := os.WriteFile(path, []byte("PAR1....\xff\xff\xff\x7fPAR1"), 0o666); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(t.Context(), storage.New(), path); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	file, err := os.ReadFile(sample(f))
	if err != nil {
		f.Fatal(err)
	}
	end := len(file) - trailerSize
	f.Add(file[end-int(binary.LittleEndian.Uint32(file[end:])) : end])
	f.Fuzz(func(t *testing.T, encoded []byte) {
		if meta, err := Parse(encoded); err == nil && meta.Rows < 0 {
			t.Fatalf("%d rows", meta.Rows)
		}
	})
}

func TestAFooterPastTheLimitsIsRefused(t *testing.T) {
	for want, encoded := range map[string]string{
		"nests more than": strings.Repeat("\xfc", 20<<20), // structs within structs
		"lists more than": "\x29\xfc\xff\xff\xff\x7f\x00", // a schema of 2^28 elements
	} {
		if _, err := Parse([]byte(encoded)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
