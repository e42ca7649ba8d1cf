package datafile

import (
	"fmt"
	"testing"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/laketest"
)

// arrowFiles has pyarrow write what DuckDB never does:
// required fields, short decimals, many pages of both versions, and a dictionary that overflows.
const arrowFiles = `
import decimal, pyarrow as pa, pyarrow.parquet as pq
def write(path, nullable, **options):
    field = lambda name, kind: pa.field(name, kind, nullable)
    gap = lambda i, value: None if nullable and i %% 3 == 1 else value
    point = pa.struct([field("x", pa.int16()), pa.field("Y", pa.string())])
    columns = [
        (field("extra", pa.int8()), lambda i: 1),
        (field("ID", pa.int32()), lambda i: i - 9),
        (field("text", pa.string()), lambda i: "é" * (i %% 70) + str(i // 4)),
        (field("small", pa.decimal128(4, 2)), lambda i: decimal.Decimal(i - 200) / 100),
        (field("price", pa.decimal128(15, 2)), lambda i: decimal.Decimal(-7 ** (i %% 15))),
        (field("large", pa.decimal128(25, 1)), lambda i: decimal.Decimal((-11) ** (i %% 23))),
        (field("ratio", pa.float32()), lambda i: i / 7),
        (field("flag", pa.bool_()), lambda i: i %% 5 == 0),
        (field("points", pa.list_(field("element", point))),
         lambda i: [gap(j, {"x": j, "Y": None if j %% 2 else "y"}) for j in range(i %% 4)]),
        (field("tags", pa.map_(pa.string(), field("value", pa.uint32()))),
         lambda i: [(str(j), gap(j, 2 ** 32 - 1 - j)) for j in range(i %% 3)]),
    ]
    arrays = [pa.array([gap(i, value(i)) for i in range(700)], f.type) for f, value in columns]
    table = pa.Table.from_arrays(arrays, schema=pa.schema([f for f, _ in columns]))
    pq.write_table(table, path, row_group_size=300, data_page_size=200, write_batch_size=50, dictionary_pagesize_limit=300, **options)
for i, (nullable, version) in enumerate([(False, "1.0"), (True, "1.0"), (False, "2.0"), (True, "2.0")]):
    write(%q + f"/{i}.parquet", nullable, data_page_version=version, compression=["gzip", "snappy"][i %% 2], use_dictionary=i != 1)
`

func TestImportedFilesAreMergedByTheirMappings(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	laketest.NewPyLake(t, laketest.NewPlace(t, laketest.KindSQLite), "1.0").Run(fmt.Sprintf(arrowFiles, place.Dir))
	stock := laketest.Stock(t, place)
	stock.Exec(`CREATE TABLE t (text VARCHAR, id BIGINT, small DECIMAL(9,2), price DECIMAL(15,2), large DECIMAL(30,1), ratio DOUBLE,
		flag BOOLEAN, points STRUCT(x INTEGER, y VARCHAR)[], tags MAP(VARCHAR, UBIGINT), absent INTEGER[])`)
	stock.Exec("CALL ducklake_add_data_files('lake', 't', '" + place.Dir + "/*.parquet', " +
		"allow_missing => true, ignore_extra_columns => true)")
	stock.Exec("ALTER TABLE t RENAME text TO id2")
	want := stock.Text(contents)
	stock.Close()

	tb := openTable(t, place)
	merged, err := tb.merge(t, false)
	must(t, err)
	merged.RowIDStart = catalog.Some(0)
	tb.replaceAll(t, merged)
	if got := laketest.Stock(t, place).Text(contents); got != want {
		t.Errorf("contents = %s, want %s", got, want)
	}
}
