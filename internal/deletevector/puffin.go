package deletevector

import (
	"bytes"
	"cmp"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// Vector is the positions that a file deletes from a snapshot on. Those of a later one take in the earlier ones'.
type Vector struct {
	// Snapshot is not valid if the file does not date the vector.
	Snapshot  sql.Null[int64]
	Positions []int64
}

// Since returns the positions that the vector adds to the one before it. It fails if it lacks one of those,
// since readers differ on whether that row is back.
func (v Vector) Since(earlier Vector) ([]int64, error) {
	added := slices.DeleteFunc(slices.Clone(v.Positions), func(position int64) bool {
		_, known := slices.BinarySearch(earlier.Positions, position)
		return known
	})
	if len(earlier.Positions)+len(added) != len(v.Positions) {
		return nil, fmt.Errorf("the deletion vector of snapshot %d lacks positions of an earlier one", v.Snapshot.V)
	}
	return added, nil
}

const (
	containerMagic   = "PFA1"
	vectorType       = "deletion-vector-v1"
	snapshotProperty = "ducklake-snapshot-id"
)

// ErrUnknown means that a Puffin file may be sound, and holds something that lakectl does not know.
var ErrUnknown = errors.New("lakectl does not know")

type blobEntry struct {
	Type       string            `json:"type"`
	Offset     int64             `json:"offset"`
	Length     int64             `json:"length"`
	Codec      string            `json:"compression-codec"`
	Properties map[string]string `json:"properties"`
}

// DecodeFile calls each, oldest first, for the vectors of a delete file, which is either one bare blob or a Puffin container.
func DecodeFile(file []byte, each func(Vector) error) error {
	if !bytes.HasPrefix(file, []byte(containerMagic)) {
		positions, err := Decode(file)
		if err != nil {
			return err
		}
		return each(Vector{Positions: positions})
	}
	entries, end, err := readFooter(file)
	if err != nil {
		return err
	}
	slices.SortStableFunc(entries, func(a, b blobEntry) int { return cmp.Compare(a.snapshot().V, b.snapshot().V) })
	for _, entry := range entries {
		vector, err := entry.decode(file[:end])
		if err != nil {
			return err
		}
		if !vector.Snapshot.Valid && len(entries) > 1 {
			return errors.New("one of the Puffin file's deletion vectors names no snapshot")
		}
		if err := each(vector); err != nil {
			return err
		}
	}
	return nil
}

// readFooter returns the blobs that a container lists, and where its footer starts.
func readFooter(file []byte) (entries []blobEntry, start int64, err error) {
	const word = 4
	// The footer is the magic, a payload of JSON, the payload's length, flags, and the magic.
	tail := int64(len(file)) - 3*word
	if tail < 2*word || !bytes.HasSuffix(file, []byte(containerMagic)) {
		return nil, 0, errors.New("the Puffin file is cut short")
	}
	if flags := binary.LittleEndian.Uint32(file[tail+word:]); flags != 0 {
		return nil, 0, fmt.Errorf("%w the flags %#x of the Puffin file's footer", ErrUnknown, flags)
	}
	start = tail - int64(binary.LittleEndian.Uint32(file[tail:])) - word
	if start < word || !bytes.HasPrefix(file[start:], []byte(containerMagic)) {
		return nil, 0, errors.New("the Puffin file's footer is not where its length says")
	}
	var footer struct {
		Blobs []blobEntry `json:"blobs"`
	}
	if err := json.Unmarshal(file[start+word:tail], &footer); err != nil {
		return nil, 0, fmt.Errorf("the Puffin file's footer is damaged: %w", err)
	}
	if len(footer.Blobs) == 0 {
		return nil, 0, errors.New("the Puffin file lists no deletion vector")
	}
	return footer.Blobs, start, nil
}

func (e blobEntry) decode(blobs []byte) (vector Vector, err error) {
	switch {
	case e.Type != vectorType:
		return vector, fmt.Errorf("%w Puffin blobs of the type %q", ErrUnknown, e.Type)
	case e.Codec != "":
		return vector, fmt.Errorf("%w deletion vectors that are compressed with %q", ErrUnknown, e.Codec)
	case e.Offset < 0 || e.Length < 0 || e.Length > int64(len(blobs))-e.Offset:
		return vector, errors.New("a deletion vector lies outside its Puffin file")
	}
	if vector.Positions, err = Decode(blobs[e.Offset : e.Offset+e.Length]); err != nil {
		return vector, err
	}
	if stated, ok := e.Properties["cardinality"]; ok && stated != strconv.Itoa(len(vector.Positions)) {
		return vector, fmt.Errorf("a deletion vector has %d positions where its Puffin file says %q", len(vector.Positions), stated)
	}
	vector.Snapshot = e.snapshot()
	if stated, dated := e.Properties[snapshotProperty]; dated && !vector.Snapshot.Valid {
		return vector, fmt.Errorf("a deletion vector names the snapshot %q", stated)
	}
	return vector, nil
}

func (e blobEntry) snapshot() sql.Null[int64] {
	id, err := strconv.ParseUint(e.Properties[snapshotProperty], 10, 63)
	return sql.Null[int64]{V: int64(id), Valid: err == nil}
}
