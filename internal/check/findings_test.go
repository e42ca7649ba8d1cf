package check_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/ownership"
)

// subjects returns the table, or else the path, of each finding by its code.
func subjects(report *check.Report) map[string]string {
	found := map[string]string{}
	for _, f := range report.Findings {
		found[f.Code] = f.Table
		if f.Table == "" {
			found[f.Code] = f.Path
		}
	}
	return found
}

func TestAdviceOnADamagedCatalogMendsIt(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock(t, place, `CREATE TABLE small AS SELECT 1 AS id; CREATE TABLE a AS FROM range(100) r(id); CREATE TABLE b AS FROM range(50) r(id);
		INSERT INTO a VALUES (100)`)
	lake := open(t, place)
	tag, err := history.PlanTag(t.Context(), lake, "launch", "2", history.TagOptions{})
	must(t, err)
	_, err = tag.Apply(t.Context())
	must(t, err)
	expect(t, lake, check.Options{}, "")
	must(t, lake.Close())

	inner := place.DataPath + "inner/"
	must(t, os.Mkdir(inner, 0o700))
	must(t, os.WriteFile(inner+ownership.MarkerName, []byte(`{"version": 1}`), 0o600))
	stock(t, place, `CALL ducklake_expire_snapshots('lake', versions => [2]); DROP TABLE @ducklake_inlined_data_1_1;
		UPDATE @ducklake_table SET table_name = 'a' WHERE table_name = 'b'`)
	lake = open(t, place)
	found := subjects(expect(t, lake, check.Options{}, "duplicate_table_name lost_tag missing_inlined_table nested_lake"))
	if found["duplicate_table_name"] != "main.a" || found["missing_inlined_table"] != "main.small" || found["nested_lake"] != inner {
		t.Errorf("the findings are about %v", found)
	}
	must(t, lake.Close())

	must(t, os.Rename(inner, filepath.Join(place.Dir, "inner")))
	stock(t, place, `UPDATE @ducklake_table SET table_name = 'b' WHERE table_id = 3;
		DELETE FROM @ducklake_inlined_data_tables WHERE table_id = 1`)
	lake = open(t, place)
	if report := expect(t, lake, check.Options{Deep: true}, "lost_tag"); report.Err() != nil {
		t.Errorf("a lost tag gives the verdict %v", report.Err())
	}
	must(t, lake.Close())
	laketest.Stock(t, place).Expect(
		"SELECT (SELECT sum(id) FROM a), (SELECT sum(id) FROM b), (SELECT list(id) FROM small)", "5050|1225|NULL")
}

func TestWrongFooterSizesAndDeleteCountsAreRepaired(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock(t, place, `CREATE TABLE footed AS FROM range(100) r(id); CREATE TABLE counted AS FROM range(100) r(id);
		DELETE FROM counted WHERE id < 30;
		UPDATE @ducklake_data_file SET footer_size = footer_size - 7 WHERE table_id = 1;
		UPDATE @ducklake_delete_file SET delete_count = 12`)
	db := laketest.Stock(t, place)
	if _, err := db.TryRows("SELECT sum(id) FROM footed"); err == nil {
		t.Error("the wrong footer size does no harm")
	}
	db.Close()

	lake := open(t, place)
	report := expect(t, lake, check.Options{Deep: true}, "wrong_delete_count* wrong_footer_size*")
	if found := subjects(report); found["wrong_delete_count"] != "main.counted" || found["wrong_footer_size"] != "main.footed" {
		t.Errorf("the findings are about %v", found)
	}
	must(t, report.Repair(t.Context(), "", ""))
	expect(t, lake, check.Options{Deep: true}, "")
	must(t, lake.Close())
	laketest.Stock(t, place).Expect(
		"SELECT (SELECT sum(id) FROM footed), (SELECT count(*) FROM counted), sum(id) FROM counted", "4950|70|4515")
}
