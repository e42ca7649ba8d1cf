package engine

import (
	"cmp"
	"database/sql/driver"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/duckdb/duckdb-go/v2"
)

// Argument spells a Go value as SQL, in which each scalar is the parameter that bind returns for it.
// Lists, structs and maps are taken apart, since the driver panics unless their Go types match the column's exactly.
func Argument(value any, bind func(scalar any) string) (string, error) {
	switch v := value.(type) {
	case *big.Int:
		if v != nil {
			return bind(v), nil
		}
	case uint64:
		if v > math.MaxInt64 { // database/sql would refuse it
			return bind(strconv.FormatUint(v, 10)) + "::UBIGINT", nil
		}
	case duckdb.Interval, duckdb.Bit:
		return bind(v), nil
	case time.Duration:
		return bind(duckdb.Interval{Micros: v.Microseconds()}), nil
	case duckdb.UUID:
		return bind(v.String()), nil
	case duckdb.Decimal:
		return bind(v.String()), nil
	case duckdb.OrderedMap:
		return mapArgument(v.Keys(), v.Values(), bind)
	case driver.Valuer:
		return scalarArgument(v, bind)
	}
	v := reflect.ValueOf(value)
	switch kind := v.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) && v.IsNil():
		return bind(nil), nil
	case kind == reflect.Pointer:
		return Argument(v.Elem().Interface(), bind)
	case kind == reflect.Map:
		return fieldsArgument(v, bind)
	case kind == reflect.Array, kind == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
		elements := make([]any, v.Len())
		for i := range elements {
			elements[i] = v.Index(i).Interface()
		}
		return listArgument(elements, bind)
	}
	return scalarArgument(value, bind)
}

// scalarArgument asks a [driver.Valuer] once, so that every use of the statement sees one value.
func scalarArgument(value any, bind func(any) string) (string, error) {
	scalar, err := driver.DefaultParameterConverter.ConvertValue(value)
	if err != nil {
		return "", err
	}
	if text, isText := scalar.(string); isText && !utf8.ValidString(text) {
		return "", fmt.Errorf("a %T is not UTF-8", value)
	}
	return bind(scalar), nil
}

func arguments(values []any, bind func(any) string) (spelled []string, err error) {
	spelled = make([]string, len(values))
	for i, value := range values {
		if spelled[i], err = Argument(value, bind); err != nil {
			return nil, err
		}
	}
	return spelled, nil
}

func listArgument(elements []any, bind func(any) string) (string, error) {
	spelled, err := arguments(elements, bind)
	return "list_value(" + strings.Join(spelled, ", ") + ")", err
}

func mapArgument(keys, values []any, bind func(any) string) (string, error) {
	lists, err := arguments([]any{append([]any{}, keys...), append([]any{}, values...)}, bind)
	return "map(" + strings.Join(lists, ", ") + ")", err
}

// fieldsArgument gives a struct for a map[string]any, as which one is read, and a MAP for any other.
func fieldsArgument(v reflect.Value, bind func(any) string) (string, error) {
	sorted := v.MapKeys()
	slices.SortFunc(sorted, func(a, b reflect.Value) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	var keys, values []any
	for _, key := range sorted {
		keys = append(keys, key.Interface())
		values = append(values, v.MapIndex(key).Interface())
	}
	if v.Type() != reflect.TypeFor[map[string]any]() {
		return mapArgument(keys, values, bind)
	}
	fields, err := arguments(values, bind)
	for i := range fields {
		fields[i] = Ident(sorted[i].String()) + " := " + fields[i]
	}
	return "struct_pack(" + strings.Join(fields, ", ") + ")", err
}
