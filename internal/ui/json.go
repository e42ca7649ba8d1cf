package ui

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/secret"
)

// marshal writes a value as compact JSON, with times in UTC and absent lists as [].
func marshal(value any) (string, error) {
	switch v := deref(value).(type) {
	case nil:
		return "null", nil
	case Encoded:
		return escapeJSON(string(v)), nil
	case Number:
		return string(v), nil
	case Either:
		return marshal(v.JSON)
	case Exact:
		return marshal(time.Time(v))
	case time.Duration:
		return marshal(v.Seconds())
	case error:
		return marshal(secret.Mask(v.Error()))
	}
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(normalize(reflect.ValueOf(value)).Interface()); err != nil {
		return "", err
	}
	return escapeJSON(strings.TrimSuffix(b.String(), "\n")), nil
}

// normalize copies v into the shape that the JSON contract promises, so that no report can forget it.
func normalize(v reflect.Value) reflect.Value {
	if t, ok := reflect.TypeAssert[time.Time](v); ok {
		return reflect.ValueOf(t.UTC())
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			p := reflect.New(v.Type().Elem())
			p.Elem().Set(normalize(v.Elem()))
			return p
		}
	case reflect.Interface:
		if !v.IsNil() {
			return normalize(v.Elem())
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() != reflect.Uint8 {
			list := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
			for i := range v.Len() {
				list.Index(i).Set(normalize(v.Index(i)))
			}
			return list
		}
	case reflect.Struct:
		object := reflect.New(v.Type()).Elem()
		object.Set(v)
		normalizeFields(object)
		return object
	default:
	}
	return v
}

func normalizeFields(object reflect.Value) {
	for field, value := range object.Fields() {
		switch {
		case field.Tag.Get("json") == "-":
		case value.CanSet():
			value.Set(normalize(value))
		case field.Anonymous && value.Kind() == reflect.Struct:
			normalizeFields(value)
		}
	}
}

type jsonRows struct {
	listing *Listing
	keys    []string
	started bool
}

func newJSONRows(l *Listing) *jsonRows {
	rows := &jsonRows{listing: l}
	for _, name := range l.columns {
		key, _ := marshal(name) // A string always marshals.
		rows.keys = append(rows.keys, key+":")
	}
	return rows
}

func (j *jsonRows) row(values []any) error {
	l := j.listing
	switch {
	case l.console.Format == JSONLines:
	case j.started:
		l.write(",\n  ")
	default:
		l.write("[\n  ")
	}
	j.started = true
	l.write("{")
	for i, value := range values {
		encoded, err := marshal(value)
		if err != nil {
			return err
		}
		if i > 0 {
			l.write(",")
		}
		l.write(j.keys[i], encoded)
	}
	l.write("}")
	if l.console.Format == JSONLines {
		l.write("\n")
	}
	return nil
}

func (j *jsonRows) flush(last bool) error {
	switch {
	case !last || j.listing.console.Format == JSONLines:
	case j.started:
		j.listing.write("\n]\n")
	default:
		j.listing.write("[]\n")
	}
	return nil
}

// Object is a listing's row as one JSON object, for [Console.Report].
func Object(keys []string, values []any) json.Marshaler { return object{keys, values} }

type object struct {
	keys   []string
	values []any
}

func (o object) MarshalJSON() ([]byte, error) {
	members := make([]string, len(o.keys))
	for i, key := range o.keys {
		value, err := marshal(o.values[i])
		if err != nil {
			return nil, err
		}
		members[i] = strconv.Quote(key) + ":" + value
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}
