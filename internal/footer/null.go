package footer

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// TypeAsNull gives leaves that DuckDB has written as integers the type of a column which holds nothing else.
// It takes a footer, with its key as for [ParseWithKey], and the leaves' field ids. All else keeps its bytes.
func TypeAsNull(encoded []byte, key string, ids []int64) ([]byte, error) {
	envelope, plain, err := unseal(encoded, key)
	if err != nil {
		return nil, err
	}
	var protocol thrift.CompactProtocol
	var meta struct {
		Schema []format.SchemaElement `thrift:"2"`
	}
	if err := thrift.Unmarshal(&protocol, plain, &meta); err != nil {
		return nil, err
	}
	for _, id := range ids {
		at := slices.IndexFunc(meta.Schema, func(e format.SchemaElement) bool { return int64(e.FieldID) == id })
		if at < 0 {
			return nil, fmt.Errorf("the footer has no field %d", id)
		}
		old := meta.Schema[at]
		retyped := format.SchemaElement{Type: old.Type, RepetitionType: old.RepetitionType, Name: old.Name, FieldID: old.FieldID}
		retyped.LogicalType = format.LogicalType{Value: &format.NullType{}}
		from, fromErr := thrift.Marshal(&protocol, &old)
		to, toErr := thrift.Marshal(&protocol, &retyped)
		if err := errors.Join(fromErr, toErr); err != nil {
			return nil, err
		}
		before, after, found := bytes.Cut(plain, from)
		if !found {
			return nil, fmt.Errorf("the footer's field %d is not encoded as expected", id)
		}
		plain = slices.Concat(before, to, after)
	}
	return envelope.seal(plain), nil
}
