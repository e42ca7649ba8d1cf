package load

import (
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/lakectl/lakectl/internal/laketest"
)

func TestParquetValuesArriveExactlyOrNotAtAll(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	stock := laketest.Stock(t, place)
	unlike := map[string]string{"1": "9007199254740993 AS id, 1.25 AS x", "2": "2::DOUBLE AS id, 7::DECIMAL(38,0) AS x"}
	type parquetCase struct {
		table string
		files map[string]string
		want  string
	}
	cases := map[string]parquetCase{
		"unlike files":      {"id BIGINT, x DECIMAL(18,2)", unlike, "2|7.00; 9007199254740993|1.25"},
		"unlike files, new": {"", unlike, `"9007199254740993" does not fit column id, which is DOUBLE`},
		"long decimal, new": {"", map[string]string{"1": "0.12345678901234567891 AS x", "2": "2::DOUBLE AS x"}, "does not fit column x"},
		"time in text":      {"d DATE", map[string]string{"1": "'2026-03-14 10:00:00' AS d"}, "does not fit column d"},
		"offset in text":    {"ts TIMESTAMP", map[string]string{"1": "'2026-03-14 10:00:00-05' AS ts"}, "does not fit column ts"},
		"text that fits": {
			"d DATE, ts TIMESTAMP, n INT",
			map[string]string{"1": "'2026-03-14' AS d, '2026-03-14T10:00:00.5Z' AS ts, '10.0' AS n"},
			"2026-03-14|2026-03-14 10:00:00.5|10",
		},
		"text as bytes":          {"s VARCHAR", map[string]string{"1": "encode('Müller') AS s"}, "Müller"},
		"bytes that are no text": {"s VARCHAR", map[string]string{"1": "unhex('ff') AS s"}, "does not fit column s"},
		"nested bytes":           {"s VARCHAR[]", map[string]string{"1": "[encode('Müller')] AS s"}, "does not fit column s"},
		"stored and in a folder": {"", map[string]string{"d=9/k=01/1": "1 AS d", "d=9/k=a%20b/2": "2 AS d"}, "1|01; 2|a b"},
		"null folder": {
			"",
			map[string]string{"k=1/1": "1 AS file_index", "k=__HIVE_DEFAULT_PARTITION__/2": "2 AS file_index"},
			"1|1; 2|NULL",
		},
	}
	lake := open(t, place)
	for name, c := range cases {
		dir, table := t.TempDir(), `"`+name+`"`
		for file, values := range c.files {
			stock.Exec("COPY (SELECT " + values + ") TO " + laketest.Quote(write(filepath.Join(dir, file+".parquet"), "")))
		}
		if c.table != "" {
			stock.Exec("CREATE TABLE " + table + " (" + c.table + ")")
		}
		_, _, err := run(t, lake, Request{Table: table, Sources: []string{dir}})
		if err == nil {
			stock.Expect("FROM "+table+" ORDER BY ALL", c.want)
		} else if !strings.Contains(c.want, "does not fit") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestParquetThatDuckDBMisreadsIsRefused(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindSQLite)
	laketest.Stock(t, place).Close()
	lake := open(t, place)
	for want, column := range map[string]struct {
		node  parquet.Node
		value parquet.Value
	}{
		"is decimal(40,2)": {
			parquet.Decimal(2, 40, parquet.FixedLenByteArrayType(17)),
			parquet.FixedLenByteArrayValue(big.NewInt(1999).FillBytes(make([]byte, 17))),
		},
		"finer than a microsecond": {parquet.Timestamp(parquet.Nanosecond), parquet.Int64Value(1700000000123456789)},
	} {
		file := must(os.Create(t.TempDir() + "/a.parquet"))
		writer := parquet.NewWriter(file, parquet.NewSchema("rows", parquet.Group{"x": column.node}))
		must(writer.WriteRows([]parquet.Row{{column.value.Level(0, 0, 0)}}))
		must(0, writer.Close())
		must(0, file.Close())
		_, _, err := run(t, lake, Request{Table: "t", Sources: []string{file.Name()}})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}
