package lifecycle

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

func publish(t *testing.T, place laketest.Place, options PublishOptions) (p *Publication, err error) {
	err = with(t, place, false, func(lake *ducklake.Lake) error {
		if p, err = PlanPublication(t.Context(), lake, options); err != nil {
			return err
		}
		defer p.Close()
		return p.Apply(t.Context())
	})
	return p, err
}

func TestPublishToAStaticServer(t *testing.T) {
	t.Parallel()
	place, site := seed(t, laketest.NewPlace(t, laketest.KindPostgres)), t.TempDir()
	addFile(t, place, place.Dir+"/outside.parquet")
	stockExec(t, place, "ALTER TABLE t SET PARTITIONED BY (s); INSERT INTO t (i, s) SELECT range, 'a b/é%' FROM range(20)")
	must(backUp(t, place, place.Dir+"/private-backup"))
	web := httptest.NewServer(http.FileServer(http.Dir(site)))
	defer web.Close()
	options := PublishOptions{Destination: site + "/sales", URL: web.URL + "/sales", History: true}
	if p := must(publish(t, place, options)); p.CopiedFiles != 5 {
		t.Errorf("the first run: %+v", p)
	}
	stockExec(t, place, "INSERT INTO t (i) FROM range(1000, 1100)")
	p := must(publish(t, place, options))
	if p.CopiedFiles != 1 {
		t.Errorf("the second run: %+v", p)
	}
	if bytes.Contains(must(os.ReadFile(p.Catalog)), []byte("lakectl_hold")) {
		t.Error("the published catalog has lakectl's private tables")
	}
	_, err := publish(t, place, PublishOptions{Destination: place.DataPath + "site"})
	wantError(t, err, "own data path")
	_, err = publish(t, seed(t, laketest.NewPlace(t, laketest.KindDuckDB)), options)
	wantError(t, err, "is not a published copy of this lake")

	want := history(t, place)
	must(0, os.RemoveAll(place.Dir))
	published := laketest.Place{Kind: laketest.KindDuckDB, Catalog: p.URL}
	sameHistory(t, history(t, published), want)
	if err := purge(t, published); !errors.Is(err, ErrReadOnly) {
		t.Errorf("maintenance of the published lake: %v", err)
	}
}

func TestPublishThePast(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place, "ENCRYPTED")
	stock.Load("httpfs")
	stock.Exec(`CREATE TABLE t AS FROM range(40) r(i); INSERT INTO t FROM range(40, 80); CREATE TABLE d AS FROM range(99) r(i);
		DELETE FROM d WHERE i < 20; INSERT INTO t VALUES (-1);
		INSERT INTO t FROM range(80, 120); DELETE FROM d WHERE i < 40; CALL ducklake_merge_adjacent_files('lake');
		DELETE FROM t WHERE i = -1; ALTER TABLE t ADD COLUMN later TEXT; INSERT INTO t VALUES (500, 'x'); CREATE TABLE later AS SELECT 1`)
	stock.Close()
	options := PublishOptions{Destination: t.TempDir(), At: &ducklake.Point{ID: 5}}
	_, err := publish(t, place, options)
	wantError(t, err, "holds the keys")

	options.IncludeKeys = true
	p := must(publish(t, place, options))
	stock = laketest.Stock(t, laketest.Place{Kind: laketest.KindDuckDB, Catalog: p.Catalog}, "READ_ONLY")
	stock.Expect("SHOW TABLES", "d; t")
	stock.Expect("SELECT max(snapshot_id) FROM lake.snapshots()", "5")
	stock.Expect("SELECT (SELECT count(*) FROM t), (SELECT max(i) FROM t), (SELECT count(*) FROM d), (SELECT min(i) FROM d)", "81|79|79|20")
	stock.Expect("(FROM t EXCEPT ALL FROM range(-1, 80)) UNION ALL (FROM range(-1, 80) EXCEPT ALL FROM t)", "")
}

func TestAReaderOutlastsAnEncryptedFileThatIsPublishedAgain(t *testing.T) {
	t.Parallel()
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place, "ENCRYPTED")
	stock.Load("httpfs")
	stock.Exec("CREATE TABLE t AS FROM range(40) r(i); DELETE FROM t WHERE i > 1")
	stock.Close()
	site, reader := t.TempDir(), laketest.Plain(t, "ducklake", "httpfs")
	// The second run removes the file that the first wrote, and the third writes it again.
	for _, history := range []bool{false, true, false} {
		p := must(publish(t, place, PublishOptions{Destination: site, IncludeKeys: true, History: history}))
		reader.Exec("ATTACH " + laketest.Quote("ducklake:"+p.Catalog) + " AS copy (READ_ONLY)")
		reader.Expect("FROM copy.t ORDER BY i", "0; 1")
		reader.Exec("DETACH copy")
	}
}
