package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lakectl/lakectl/internal/icebergtest"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/migrate"
)

// TestMigrate runs the transcripts in testdata/migrate beside an Iceberg
// warehouse: sales.orders, whose second metadata file has one more commit, and old.events in ORC.
func TestMigrate(t *testing.T) {
	t.Parallel()
	laketest.Plain(t, "avro", "iceberg").Close() // fetches them
	testscript.Run(t, transcripts("testdata/migrate", nil, func(env *testscript.Env) {
		t := env.T().(testing.TB)
		orders := icebergtest.New(t, env.WorkDir+"/warehouse/sales.db/orders", "1 id long")
		first := orders.Data("FROM range(3) r(id)")
		orders.Ref("tag", "launch", orders.Commit(first))
		orders.Commit(orders.Positions(map[*icebergtest.File][]int64{first: {0}}))
		orders.Save()
		orders.Commit(orders.Data("FROM range(3, 5) r(id)"))
		orders.Save()
		events := icebergtest.New(t, env.WorkDir+"/warehouse/old.db/events", "1 id long")
		events.Commit(events.Existing("data/0.orc", events.Parquet("data/0.orc", "SELECT 1", "")))
		events.Save()
	}))
}

func TestRewritesSplitWhereAPathFollows(t *testing.T) {
	for text, want := range map[string]migrate.PathRewrite{
		"old=new":                 {Old: "old", New: "new"},
		"/a/day=1=s3://b/day=1":   {Old: "/a/day=1", New: "s3://b/day=1"},
		"hdfs://nn/k=v/x=./k=v/x": {Old: "hdfs://nn/k=v/x", New: "./k=v/x"},
	} {
		if got, err := parseRewrite(text); err != nil || got != want {
			t.Errorf("%s gives %+v, %v", text, got, err)
		}
	}
}
