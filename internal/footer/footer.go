// Package footer reads the footer of a Parquet file: its row count, its fields
// with the types that DuckDB reads them as, and their statistics. DuckDB can
// too, but only as many at once as it has threads, and one bad file fails the batch.
package footer

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/lakectl/lakectl/internal/storage"
)

const (
	maxLength   = 256 << 20
	firstGuess  = 16 << 10 // holds most footers, and so spares a request
	trailerSize = 8        // the footer's length and the magic
)

// ErrDamaged means that a file is there and is not Parquet that can be read.
var ErrDamaged = errors.New("not a readable Parquet file")

// Footer describes a Parquet file.
type Footer struct {
	Size      int64 // of the file
	Length    int64 // of the footer itself
	Rows      int64
	RowGroups int64
	// LargestRowGroup is in rows.
	LargestRowGroup int64
	// Version is the format's, 1 or 2.
	Version int32
	// Codecs has each that a column is compressed with, named as DuckDB's option COMPRESSION does.
	Codecs []string
	Fields []Field
	// ZonedNanosInVariant means that a VARIANT has timestamps which DuckDB would cut to microseconds.
	ZonedNanosInVariant bool
	// Exactness is by field id, for the leaves of text or bytes at any depth.
	Exactness map[int64]Exactness
	// MayHaveNaN has the ids of the floating-point leaves that lack bounds in some row group, as DuckDB's do for a NaN.
	MayHaveNaN map[int64]bool
}

// Read fetches a file's footer. The error is fs.ErrNotExist when there is no such file.
func Read(ctx context.Context, store *storage.Client, path string) (*Footer, error) {
	return ReadWithKey(ctx, store, path, "")
}

// ReadWithKey is [Read] for a lake's file; see [ParseWithKey].
func ReadWithKey(ctx context.Context, store *storage.Client, path, key string) (*Footer, error) {
	object, err := store.Stat(ctx, path)
	if err != nil {
		return nil, err
	}
	// The cause is only told: a footer that ends early must not pass for a connection that broke.
	damaged := func(why any) error { return fmt.Errorf("%s is %w: %v", path, ErrDamaged, why) }
	if object.Size < trailerSize+4 {
		return nil, damaged("it is too short")
	}
	last := func(n int64) ([]byte, error) { return store.ReadRange(ctx, path, object.Size-n, n) }
	tail, err := last(min(object.Size, firstGuess))
	if err != nil {
		return nil, err
	}
	trailer := tail[len(tail)-trailerSize:]
	length := int64(binary.LittleEndian.Uint32(trailer))
	switch {
	case string(trailer[4:]) == "PARE" && key == "":
		return nil, damaged("it is encrypted")
	case string(trailer[4:]) != "PAR1" && string(trailer[4:]) != "PARE":
		return nil, damaged("it is cut short or of another format")
	case length > min(object.Size-trailerSize, maxLength):
		return nil, damaged(fmt.Sprintf("its footer claims %d bytes, more than the file or the limit of %d MiB", length, maxLength>>20))
	case length+trailerSize > int64(len(tail)):
		if tail, err = last(length + trailerSize); err != nil {
			return nil, err
		}
	}
	footer, err := ParseWithKey(tail[int64(len(tail))-trailerSize-length:len(tail)-trailerSize], key)
	if err != nil {
		return nil, damaged(err)
	}
	footer.Size, footer.Length = object.Size, length
	return footer, nil
}

// Parse reads a footer's metadata, and leaves the sizes to the caller.
func Parse(encoded []byte) (*Footer, error) {
	meta, err := decode(encoded)
	if err != nil {
		return nil, err
	}
	footer := &Footer{RowGroups: int64(len(meta.RowGroups)), Version: meta.Version}
	for _, group := range meta.RowGroups {
		if group.Rows < 0 || footer.Rows+group.Rows < 0 {
			return nil, errors.New("it has an impossible number of rows")
		}
		footer.Rows += group.Rows
		footer.LargestRowGroup = max(footer.LargestRowGroup, group.Rows)
		for _, column := range group.Columns {
			if codec := codecs[column.Meta.Codec]; !slices.Contains(footer.Codecs, codec) {
				footer.Codecs = append(footer.Codecs, codec)
			}
		}
	}
	tree := schemaReader{elements: meta.Schema, groups: meta.RowGroups}
	root, err := tree.next(0)
	if err != nil {
		return nil, err
	}
	footer.Fields = tree.fields(root.children)
	footer.ZonedNanosInVariant = root.hasZonedNanos(false)
	footer.Exactness = map[int64]Exactness{}
	tree.exactness(root, footer.Exactness)
	footer.MayHaveNaN = map[int64]bool{}
	tree.findNaN(root, footer.MayHaveNaN)
	for _, property := range meta.Properties {
		if property.Key == "geo" {
			retypeGeometries(footer.Fields, property.Value)
		}
	}
	return footer, nil
}

func decode(encoded []byte) (meta fileMetaData, _ error) {
	if err := checkLimits(encoded); err != nil {
		return meta, err
	}
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReaderFromBytes(encoded)).Decode(&meta); err != nil {
		return meta, err
	}
	if meta.Encryption != nil {
		return meta, errors.New("its columns are encrypted")
	}
	return meta, nil
}

// retypeGeometries retypes the columns of bytes that GeoParquet's metadata declares.
func retypeGeometries(fields []Field, metadata []byte) {
	var geo struct {
		Columns map[string]struct{ Encoding string }
	}
	if json.Unmarshal(metadata, &geo) != nil { // then DuckDB says what is wrong with it
		return
	}
	for i, f := range fields {
		if f.Type == "blob" && geo.Columns[f.Name].Encoding == "WKB" {
			fields[i].Type = "geometry"
		}
	}
}

// What follows is the part of parquet.thrift that is needed.

// codecs leaves out those that DuckDB does not write.
var codecs = map[int32]string{0: "uncompressed", 1: "snappy", 2: "gzip", 4: "brotli", 6: "zstd", 7: "lz4"}

type fileMetaData struct {
	Version    int32           `thrift:"1"`
	Schema     []schemaElement `thrift:"2"`
	RowGroups  []rowGroup      `thrift:"4"`
	Properties []struct {
		Key   string `thrift:"1"`
		Value []byte `thrift:"2"`
	} `thrift:"5"`
	Encryption *struct{} `thrift:"8"`
}

type schemaElement struct {
	Physical   *int32      `thrift:"1"`
	Repetition int32       `thrift:"3"`
	Name       string      `thrift:"4"`
	Children   int32       `thrift:"5"`
	Converted  *int32      `thrift:"6"`
	Scale      int32       `thrift:"7"`
	Precision  int32       `thrift:"8"`
	FieldID    *int32      `thrift:"9"`
	Logical    logicalType `thrift:"10"`
}

type logicalType struct {
	String    *struct{}    `thrift:"1"`
	Map       *struct{}    `thrift:"2"`
	List      *struct{}    `thrift:"3"`
	Decimal   *decimalType `thrift:"5"`
	Date      *struct{}    `thrift:"6"`
	Time      *timeType    `thrift:"7"`
	Timestamp *timeType    `thrift:"8"`
	Null      *struct{}    `thrift:"11"`
	UUID      *struct{}    `thrift:"14"`
	Float16   *struct{}    `thrift:"15"`
	Variant   *struct{}    `thrift:"16"`
	Geometry  *struct{}    `thrift:"17"`
}

type decimalType struct {
	Scale     int32 `thrift:"1"`
	Precision int32 `thrift:"2"`
}

type timeType struct {
	UTC  bool `thrift:"1"`
	Unit struct {
		Millis *struct{} `thrift:"1"`
		Nanos  *struct{} `thrift:"3"`
	} `thrift:"2"`
}

type rowGroup struct {
	Columns []struct {
		Meta chunk `thrift:"3"`
	} `thrift:"1"`
	Rows int64 `thrift:"3"`
}

type chunk struct {
	Codec   int32 `thrift:"4"`
	Entries int64 `thrift:"5"`
	Size    int64 `thrift:"7"`
	Stats   struct {
		SignedMax []byte `thrift:"1"`
		SignedMin []byte `thrift:"2"`
		Nulls     *int64 `thrift:"3"`
		Max       []byte `thrift:"5"`
		Min       []byte `thrift:"6"`
		MaxExact  *bool  `thrift:"7"`
		MinExact  *bool  `thrift:"8"`
	} `thrift:"12"`
}
