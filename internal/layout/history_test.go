package layout

import (
	"testing"

	"github.com/lakectl/lakectl/internal/catalog"
)

func TestAChangeOfColumnsCountsUntilItHasExpired(t *testing.T) {
	table := sortedBy("k", "int32", "0", "99", "0", "99")
	table.Columns = append(table.Columns, catalog.Column{ID: 2, Name: "later", Type: "int32", Span: catalog.Span{Begin: 5}})
	table.Files[0].Begin, table.Files[1].Begin = 1, 6
	if table.WorthClustering(0) || !table.WorthClustering(6) {
		t.Error("files on either side of the change are to be clustered only once it has expired")
	}
	if !table.CanArrange(table.Files[0], 0) {
		t.Error("the older file has the sort key")
	}
	table.SortOrder = append(table.SortOrder, catalog.SortKey{Expression: `abs("LATER")`})
	if table.CanArrange(table.Files[0], 0) || !table.CanArrange(table.Files[0], 6) || !table.CanArrange(table.Files[1], 0) {
		t.Error("only the older file lacks the new sort key, and only until the change has expired")
	}
}

func TestFormerBucketsCountUntilTheyHaveExpired(t *testing.T) {
	table := sortedBy("k", "int32")
	keys := []catalog.PartitionKey{{ColumnID: 1, Transform: "bucket(4)"}}
	table.Partitionings = []catalog.Partitioning{{ID: 7, Keys: keys, Span: catalog.Span{Begin: 1, End: catalog.Some(5)}}}
	if table.CanRepartition(4) || !table.CanRepartition(5) {
		t.Error("the buckets are needed up to snapshot 4")
	}
}
