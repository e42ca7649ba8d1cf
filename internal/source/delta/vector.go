package delta

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"strings"

	"github.com/google/uuid"

	"github.com/lakectl/lakectl/internal/deletevector"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/storage"
)

// vector describes a deletion vector.
type vector struct {
	StorageType, PathOrInlineDv string
	Offset                      *int64
	SizeInBytes, Cardinality    int64
}

// id tells the vectors of one file apart. No vector has the empty one.
func (v *vector) id() string {
	if v == nil {
		return ""
	}
	return fmt.Sprint(v.StorageType, v.PathOrInlineDv, "@", v.offset())
}

// offset defaults to just after a file's version byte.
func (v *vector) offset() int64 {
	if v.Offset == nil {
		return 1
	}
	return *v.Offset
}

// path returns the vector's file, or "" if it is stored in the log.
func (v *vector) path(root string) (string, error) {
	const encodedUUID = 20
	switch text := v.PathOrInlineDv; {
	case v.SizeInBytes <= 0 || v.SizeInBytes > foreign.MaxFileSize:
		return "", fmt.Errorf("a deletion vector claims %d bytes", v.SizeInBytes)
	case v.StorageType == "i":
		return "", nil
	case v.StorageType == "p":
		return locate(root, text)
	case v.StorageType == "u" && len(text) >= encodedUUID:
		id, err := decodeZ85(text[len(text)-encodedUUID:])
		if err != nil {
			return "", err
		}
		return storage.Join(root+text[:len(text)-encodedUUID], "deletion_vector_"+uuid.UUID(id).String()+".bin"), nil
	}
	return "", fmt.Errorf("a deletion vector has the storage type %q and the name %q", v.StorageType, v.PathOrInlineDv)
}

// load reads the positions. In a file a vector is framed as Iceberg's is; in the log it is bare.
func (v *vector) load(ctx context.Context, store *storage.Client, path string, rows int64) (positions []int64, err error) {
	const frame = 8 // the length and the checksum
	var blob []byte
	if path == "" {
		path = "a deletion vector in the log"
		if blob, err = v.inline(); err != nil {
			return nil, corrupt(path, err)
		}
	} else if blob, err = store.ReadRange(ctx, path, v.offset(), v.SizeInBytes+frame); err != nil {
		return nil, err
	}
	if positions, err = deletevector.DecodeFor(blob, rows); err != nil {
		return nil, corrupt(path, err)
	}
	if int64(len(positions)) != v.Cardinality {
		return nil, corrupt(path, fmt.Sprintf("it deletes %d rows, and the log states %d", len(positions), v.Cardinality))
	}
	return positions, nil
}

func (v *vector) inline() ([]byte, error) {
	body, err := decodeZ85(v.PathOrInlineDv)
	if err != nil || int64(len(body)) < v.SizeInBytes {
		return nil, errors.Join(err, errors.New("it is cut short"))
	}
	body = body[:v.SizeInBytes]
	blob := append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
	return binary.BigEndian.AppendUint32(blob, crc32.ChecksumIEEE(body)), nil
}

const z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

// decodeZ85 turns each five characters into four bytes.
func decodeZ85(text string) ([]byte, error) {
	var data []byte
	var word uint64
	for i := range len(text) {
		digit := strings.IndexByte(z85, text[i])
		word = 85*word + uint64(digit)
		if digit < 0 || word > math.MaxUint32 || len(text)%5 != 0 {
			return nil, errors.New("a deletion vector's name or content is not in Z85")
		}
		if i%5 == 4 {
			data = binary.BigEndian.AppendUint32(data, uint32(word))
			word = 0
		}
	}
	return data, nil
}
