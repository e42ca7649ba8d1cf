package main

// feature is something that format 1.1 has brought, as ducklakepy's code.
type feature struct {
	name    string
	options []string
	setUp   string
	// round runs many times. n counts them, ids are six new numbers, and few are three more.
	round string
	// migrated means that the lake has format 1.0 until its first round is over.
	migrated bool
	// wholeTour adds ducklakepy's later work, expiry, copies and moves to the default run.
	wholeTour bool
	// leftAlone is the reason that lakectl gives for neither rewriting nor publishing the table.
	leftAlone string
	// beyondItsMaintenance means that ducklakepy cannot write such a file.
	beyondItsMaintenance bool
	// The catalog's answers to queries after two rounds, after a flush and a compaction, and after an expiry.
	written, rewritten, pruned map[string]string
}

const (
	liveFiles      = "SELECT count(*) FROM ducklake_data_file WHERE end_snapshot IS NULL"
	liveFileBounds = "FROM ducklake_file_column_stats JOIN ducklake_data_file USING (data_file_id) WHERE end_snapshot IS NULL"
)

var features = []feature{
	{
		name: "nested schemas",
		setUp: `
			for schema in ("a", "a.b", '"a.b"', "a.b.a"):
				lake.create_namespace(schema)
			for schema in ("a.b", '"a.b"', "a.b.a"):
				create(schema + ".t", id="int64", home="varchar")`,
		round: `
			with lake.transaction() as tx:
				for schema in ("a.b", '"a.b"', "a.b.a"):
					tx.append(table(schema + ".t"), pa.table({"id": ids, "home": [schema] * 6}), inline_threshold=6 * (n % 2))
			table("a.b.t").delete(col("id") == ids[1])
			if n == 2:
				lake.create_namespace("a.b.b")
				create("a.b.b.t", id="int64")
				append("a.b.b.t", id=ids)
				lake.drop_namespace("a.b.b", cascade=True)`,
		rewritten: map[string]string{liveFiles: "3"},
	},
	{
		name: "epoch partitions",
		setUp: `
			t = create("main.t", id="int64", d="date", us="timestamp", ns="timestamp_ns", tz="timestamptz")
			t.set_partitioning(by.epoch_year("d"), by.epoch_month("us"), by.epoch_day("ns"), by.epoch_hour("tz"))`,
		round: `
			if n == 2:
				table("main.t").set_partitioning(by.epoch_day("d"), by.epoch_hour("ns"), by.epoch_day("us"), by.epoch_month("tz"))
			if n == 3:
				table("main.t").set_partitioning(by.epoch_month("d"), by.epoch_hour("us"), by.epoch_year("ns"), by.epoch_year("tz"))
			moments = [-1, 0, None, 1577934000 * 10**9, -86400 * 366 * 10**9 - 1]
			def rows(ids):
				at = lambda unit: [None if moments[i % 5] is None else moments[i % 5] // unit for i in ids]
				return dict(id=ids, d=at(86400 * 10**9), us=at(1000), ns=at(1), tz=at(1000))
			append("main.t", **rows(ids), inline=n % 2)
			table("main.t").delete(col("id") == ids[0])`,
		rewritten: map[string]string{
			"SELECT DISTINCT partition_value FROM ducklake_file_partition_value " +
				"WHERE partition_key_index = 3 AND partition_value IS NOT NULL ORDER BY 1": "-1; -8785; 0; 438315",
			liveFiles: "5",
		},
	},
	{
		name: "null columns",
		setUp: `
			create("main.t", id="int64", never="null", later="null", s={"a": "int32", "n": "null"}, l=["null"], m=("int32", "null"))
			create("main.flat", id="int64", never="null")`,
		round: `
			if n == 1:
				table("main.t").update_schema().set_column_type("later", type_of("varchar")).commit()
			if n == 3:
				table("main.t").update_schema().set_column_type(["s", "n"], type_of("date")).commit()
			for some, inline in ((ids, False), (few, True)):
				append("main.t", inline, id=some, later=[f"v{i}" if n else None for i in some], l=[[None] * (i % 3) for i in some],
					s=[{"a": i, "n": i if n >= 3 else None} for i in some], m=[[(i, None)] for i in some])
			append("main.flat", n % 2, id=ids)
			table("main.t").delete(col("id").isin([ids[0], few[0]]))`,
	},
	{
		name: "both shapes of Puffin file",
		setUp: `
			lake.set_option("write_deletion_vectors", True)
			create("main.t", id="int64")`,
		round: `
			append("main.t", id=ids)
			for gone in ids[:1 + 2 * (n % 2)]:
				lake.delete_from_table(table("main.t"), col("id") == gone, inline_threshold=0)
			if n == 1:
				shapes = {open(path, "rb").read(4) == b"PFA1" for _, path in audit.files("delete")}
				assert shapes == {True, False}
			table("main.t").delete(col("id") == ids[5])`,
		rewritten: map[string]string{liveFiles: "1"},
	},
	{
		name: "the former names of inlined columns",
		setUp: `
			create("main.t", row_id="varchar", begin_snapshot="int64", end_snapshot="int64")`,
		round: `
			for some, inline in ((ids, False), (few, True)):
				append("main.t", inline, row_id=[f"r{i}" for i in some], begin_snapshot=some, end_snapshot=[i % 2 or None for i in some])
			table("main.t").update(col("begin_snapshot").isin([ids[0], few[0]]), {"end_snapshot": 2})
			table("main.t").delete(col("begin_snapshot") == few[1])`,
		rewritten: map[string]string{liveFiles: "1"},
	},
	{
		name: "skip_stats_columns",
		setUp: `
			create("main.nested", id="int64", s={"a": "int32"}).set_option("skip_stats_columns", "s")
			create("main.flat", id="int64", secret="varchar").set_option("skip_stats_columns", "secret")`,
		round: `
			append("main.nested", n % 2, id=ids, s=[{"a": i} for i in ids])
			append("main.flat", n % 2, id=ids, secret=[f"s{i}" for i in ids])`,
		rewritten: map[string]string{
			"SELECT column_id, min_value, max_value, value_count " + liveFileBounds + " ORDER BY 1": "1|0|15|12; 1|0|15|12; " +
				"2|None|None|12; 3|None|None|12",
		},
	},
	{
		name: "comments on a view's columns, and others at once", wholeTour: true,
		setUp: `
			lake.set_option("write_deletion_vectors", True)
			lake.create_namespace("main.main")
			create("main.main.t", row_id="int64", day="date").set_partitioning(by.epoch_year("day"))
			lake.create_view("main.main.v", "SELECT row_id FROM t", column_aliases=["key"])`,
		round: `
			append("main.main.t", n % 2, row_id=ids, day=[-1] * 6)
			lake.load_view("main.main.v").set_comment(f"round {n}", column="key")
			lake.delete_from_table(table("main.main.t"), col("row_id") == n, inline_threshold=0)
			if n == 0:
				lake.create_view("main.gone", "SELECT 1", column_aliases=["one"]).set_comment("dropped", column="one")
				lake.drop_view("main.gone")`,
		pruned: map[string]string{"SELECT value FROM ducklake_view_column_tag ORDER BY 1": "round 1; round 3"},
	},
	{
		name: "inlined VARIANT", leftAlone: "VARIANT", beyondItsMaintenance: true,
		setUp: `
			create("main.t", id="int64", v="variant")`,
		round: `
			says_null = {"metadata": b"\x01\x00\x00", "value": b"\x00"}
			append("main.t", True, id=ids, v=[[variant(i), variant(f"é{i}"), None, says_null][i % 4] for i in ids])
			table("main.t").delete(col("id") == ids[0])`,
	},
	{
		name: "timestamptz_ns", leftAlone: "TIMESTAMPTZ_NS",
		setUp: `
			create("main.t", id="int64", at="timestamptz_ns")`,
		round: `
			for some, inline in ((ids, False), (few, True)):
				append("main.t", inline, id=some, at=[[-1 - i, 1577934000123456789 + i, None][i % 3] for i in some])
			table("main.t").delete(col("id") == ids[0])`,
	},
	{
		name: "time_ns", leftAlone: "TIME_NS",
		setUp: `
			create("main.t", id="int64", at="time_ns")`,
		round: `
			for some, inline in ((ids, False), (few, True)):
				append("main.t", inline, id=some, at=[[123456789 + i, None][i % 2] for i in some])
			table("main.t").delete(col("id") == ids[0])`,
	},
	{
		name: "long strings",
		setUp: `
			create("main.flat", id="int64", text="varchar", bytes="blob")
			create("main.nested", id="int64", text="varchar", l=["varchar"])`,
		round: `
			texts = ["aé"[i % 2] * (250 + 40 * (i % 3)) + str(i) for i in ids]
			append("main.flat", n % 2, id=ids, text=texts, bytes=[text.encode() for text in texts])
			append("main.nested", n % 2, id=ids, text=texts, l=[[text] for text in texts])`,
		rewritten: map[string]string{liveFiles: "2"},
	},
	{
		name: "encryption", options: []string{"encrypted=True"},
		setUp: `
			create("main.t", id="int64", day="date", never="null").set_partitioning(by.epoch_year("day"))`,
		round: `
			append("main.t", n % 2, id=ids, day=[i % 2 - 1 for i in ids])
			lake.delete_from_table(table("main.t"), col("id").isin([1, ids[0]]), inline_threshold=0)`,
		rewritten: map[string]string{liveFiles + " AND encryption_key IS NOT NULL": "2"},
	},
	{
		name: "migrated from 1.0", migrated: true,
		setUp: `
			create("main.t", id="int64", name="varchar")`,
		round: `
			for some, inline in ((ids, False), (few, True)):
				append("main.t", inline, id=some, name=[f"n{i}" for i in some])
			table("main.t").delete(col("id").isin([ids[1], few[1]]))`,
		written:   map[string]string{liveFiles + " AND row_group_count IS NULL": "1"},
		rewritten: map[string]string{liveFiles + " AND row_group_count = 1": "1"},
	},
}
