package migrate_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/iceberg/export"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/laketest/tool"
	"github.com/lakectl/lakectl/pkg/migrate"
)

// foreignFilters mean the same to DuckDB, pyiceberg and Spark.
var foreignFilters = []string{"id >= 0", "id = 7", "p = 'k1' AND d > 50.5", "p IS NULL", "day = '2024-02-05'", "added = 5"}

// exportForOthers exports a table twice, with partitions, deletes, inlined rows and a changed schema.
func exportForOthers(t *testing.T) (lake, *export.Table) {
	l, options := newLake(t), export.Options{To: t.TempDir()}
	var report *export.Table
	for _, write := range []string{
		`CREATE TABLE t (id INT NOT NULL, p VARCHAR, day DATE, d DECIMAL(9, 1), ts TIMESTAMPTZ, tiny TINYINT,
			s STRUCT(l BIGINT[], m MAP(VARCHAR, BLOB)));
		ALTER TABLE t SET PARTITIONED BY (p, year(day), month(day), bucket(2, id));
		INSERT INTO t
			SELECT i, nullif('k' || i % 3, 'k0'), DATE '2024-01-01' + (i // 4)::INT, i / 2, to_timestamp(i), i % 100,
				{l: [i], m: MAP {'a': 'b'}}
			FROM range(200) r(i);
		DELETE FROM t WHERE id BETWEEN 20 AND 90`,
		`ALTER TABLE t ADD COLUMN added INT; ALTER TABLE t ALTER id TYPE BIGINT; ALTER TABLE t RENAME tiny TO small;
		UPDATE t SET added = 5 WHERE id IN (1, 150); DELETE FROM t WHERE id = 2`,
	} {
		l.stock(func(db *laketest.DuckDB) { db.Exec(write) })
		var err error
		report, err = l.tryExport(options)
		must(t, err)
	}
	return l, report
}

// expectFiltered compares the lake with what another reader wrote for each filter, as N.parquet or N.parquet/*.parquet.
func expectFiltered(l lake, dir, below string) {
	l.stock(func(db *laketest.DuckDB) {
		for i, filter := range foreignFilters {
			expectSame(db, "(FROM t WHERE "+filter+")", laketest.Quote(fmt.Sprintf("%s/%d.parquet%s", dir, i, below)))
		}
	})
}

func runTool(t *testing.T, cmd *exec.Cmd, env ...string) string {
	t.Helper()
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), env...)
	output, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("%v: %s", err, failure.Stderr)
	}
	must(t, err)
	return string(output)
}

func TestPyIcebergReadsAnExport(t *testing.T) {
	t.Parallel()
	program, err := tool.PyIceberg.Ensure(t.Context())
	if err != nil {
		laketest.Unavailable(t, "%v", err)
	}
	l, report := exportForOthers(t)
	const script = `import sys, pyarrow.parquet, pyiceberg.table
table = pyiceberg.table.StaticTable.from_metadata(sys.argv[1])
for i, condition in enumerate(sys.argv[3:]):
    scan = table.scan(row_filter=condition)
    pyarrow.parquet.write_table(scan.to_arrow(), f"{sys.argv[2]}/{i}.parquet")
    print(len(list(scan.plan_files())))`
	out := t.TempDir()
	python := exec.CommandContext(t.Context(), "python3", append([]string{"-c", script, report.Metadata, out}, foreignFilters...)...)
	planned := strings.Fields(runTool(t, python, "PYTHONPATH="+filepath.Dir(filepath.Dir(program))))
	expectFiltered(l, out, "")
	// Three values of p, two months and two buckets, and the inlined rows. One id is in one month and one bucket.
	if planned[0] != "13" || planned[1] != "4" {
		t.Errorf("pyiceberg plans %v files, and so does not prune as it should", planned)
	}
}

// `make interop` runs this.
func TestSparkBothWays(t *testing.T) {
	jar := os.Getenv("LAKECTL_SPARK_JAR")
	if jar == "" {
		t.Skip("run `make interop`")
	}
	program, err := tool.Spark.Ensure(t.Context())
	must(t, err)
	l, report := exportForOthers(t)
	warehouse, out := strings.TrimSuffix(report.Location, "/main/t"), t.TempDir()
	var script strings.Builder
	save := func(name, query string) {
		fmt.Fprintf(&script, "INSERT OVERWRITE DIRECTORY '%s/%s.parquet' USING parquet %s;\n", out, name, query)
	}
	for i, filter := range foreignFilters {
		save(fmt.Sprint(i), "SELECT * FROM c.main.t WHERE "+filter)
	}
	writes := []string{
		"INSERT INTO @ SELECT id, concat('k/é ', id % 3), timestamp_seconds(id * 300000), named_struct('l', array(id)) FROM range(40)",
		"DELETE FROM @ WHERE id % 5 = 0", "ALTER TABLE @ ALTER COLUMN id TYPE bigint; UPDATE @ SET k = 'new' WHERE id % 7 = 1",
		"CALL c.system.rewrite_data_files(table => '@', options => map('rewrite-all', 'true'), where => 'id < 12'); " +
			"DELETE FROM @ WHERE id % 4 = 1",
	}
	for _, version := range []string{"2", "3"} {
		table := "c.spark.v" + version
		fmt.Fprintf(&script, `CREATE TABLE %s (id int, k string, ts timestamp, s struct<l: array<bigint>>)
			USING iceberg PARTITIONED BY (bucket(2, id), months(ts))
			TBLPROPERTIES ('format-version' = '%s', 'write.delete.mode' = 'merge-on-read', 'write.update.mode' = 'merge-on-read');`+"\n",
			table, version)
		for i, write := range writes {
			fmt.Fprintf(&script, "%s; ALTER TABLE %s CREATE TAG v%s_%d;\n", strings.ReplaceAll(write, "@", table), table, version, i)
			save(fmt.Sprintf("v%s_%d", version, i), "SELECT * FROM "+table)
		}
	}
	args := []string{"--master", "local[1]", "--driver-class-path", jar, "-e", script.String()}
	for _, setting := range []string{
		"driver.host=127.0.0.1", "driver.bindAddress=127.0.0.1", "ui.enabled=false", "sql.shuffle.partitions=1", "sql.session.timeZone=UTC",
		"sql.parquet.outputTimestampType=TIMESTAMP_MICROS",
		"sql.extensions=org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
		"sql.catalog.c=org.apache.iceberg.spark.SparkCatalog", "sql.catalog.c.type=hadoop", "sql.catalog.c.warehouse=" + warehouse,
	} {
		args = append(args, "--conf", "spark."+setting)
	}
	home := filepath.Dir(filepath.Dir(program))
	runTool(t, exec.CommandContext(t.Context(), program, args...), "SPARK_HOME="+home, "SPARK_LOCAL_IP=127.0.0.1")
	expectFiltered(l, out, "/*.parquet")

	l.bring(migrate.Iceberg{Tables: []string{warehouse + "/spark"}}, migrate.Options{Verify: migrate.VerifyRows})
	l.stock(func(db *laketest.DuckDB) {
		db.Expect("SELECT count(*) FROM __ducklake_metadata_lake.lakectl_tag", fmt.Sprint(2*len(writes)))
		for _, tag := range db.Rows("SELECT name, snapshot_id FROM __ducklake_metadata_lake.lakectl_tag") {
			tagged := fmt.Sprintf("(FROM %s AT (VERSION => %s))", tag[0][:2], tag[1])
			expectSame(db, tagged, laketest.Quote(out+"/"+tag[0]+".parquet/*.parquet"))
		}
	})
}
