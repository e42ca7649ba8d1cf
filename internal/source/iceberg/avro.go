package iceberg

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
)

// maxRecords bounds a file whose blocks each decompress within the limit. Writers start a new manifest long before.
const maxRecords = 4 << 20

// Writers put column names, which need not be valid in Avro, into partition tuples.
var anyName = avro.WithLaxNames(func(string) error { return nil })

// readAvro decodes into T the fields that it has tags for, or into a map all, from every record of a file. header sees the file first.
func readAvro[T any](ctx context.Context, t *table, path string, header func(r *ocf.Reader, size int), each func(*T) error) error {
	data, err := foreign.ReadFile(ctx, t.store, path)
	if err != nil {
		return err
	}
	reader, err := ocf.NewReader(bytes.NewReader(data), ocf.WithSchemaOpts(anyName), ocf.WithMaxDecompressedBlockBytes(foreign.MaxFileSize),
		ocf.WithReaderSchemaFunc(func(r *ocf.Reader) (*avro.Schema, error) {
			if reflect.TypeFor[T]().Kind() == reflect.Map {
				return nil, nil // no schema keeps the writer's
			}
			return t.projection(r.Metadata()["avro.schema"], reflect.TypeFor[T]())
		}))
	if err != nil {
		return metadata.Corrupt(path, "%v", err)
	}
	defer reader.Close()
	header(reader, len(data))
	var record, blank T
	for records := 0; ctx.Err() == nil; records++ {
		if records > maxRecords {
			return metadata.Corrupt(path, "it holds more than the limit of %d records", maxRecords)
		}
		record = blank
		err := reader.Decode(&record)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return metadata.Corrupt(path, "%v", err)
		}
		if err := each(&record); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// projection is a writer's schema less the fields that a struct lacks, which the decoder then skips.
func (t *table) projection(written []byte, into reflect.Type) (*avro.Schema, error) {
	key := into.Name() + string(written)
	if known, ok := t.projections.Load(key); ok {
		return known.(*avro.Schema), nil
	}
	var record map[string]any
	if err := json.Unmarshal(written, &record); err != nil {
		return nil, err
	}
	prune(record, into)
	text, err := json.Marshal(record)
	if err != nil {
		return nil, err
	}
	projected, err := avro.Parse(string(text), anyName)
	if err != nil {
		return nil, err
	}
	t.projections.Store(key, projected)
	return projected, nil
}

func prune(record map[string]any, into reflect.Type) {
	fields, _ := record["fields"].([]any)
	record["fields"] = slices.DeleteFunc(fields, func(item any) bool {
		field, _ := item.(map[string]any)
		for target := range into.Fields() {
			if target.Tag.Get("avro") != field["name"] {
				continue
			}
			if inner, ok := field["type"].(map[string]any); ok && target.Type.Kind() == reflect.Struct {
				prune(inner, target.Type)
			}
			return false
		}
		return true
	})
}
