package lifecycle

import (
	"bytes"
	"regexp"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// RockLake itself is in no package registry. It has no SQL engine, and of the queries that name no
// table its source answers only SELECT 1 and a few functions. The stand-in keeps that rule, and knows nothing of lakectl.
var (
	anyQuery = regexp.MustCompile(`\bSELECT [^\x00]*`)
	// DuckDB's scanner sends a query to be described, and then again inside a COPY.
	copiedQuery = regexp.MustCompile(`(?s)FROM \((SELECT .*)\) AS __unnamed_subquery`)
	knownToIt   = regexp.MustCompile(`(?i)^SELECT (1$|version\(|current_schema\(|current_database\(|to_regclass\()|\bFROM\b`)
)

func TestAServerThatCannotEvaluateSQLIsLeftToTheExtension(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]string{"refusal": "SELECT DISTINCT 1 FOR UPDATE", "canned answer": "SELECT 1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			place := seed(t, laketest.NewPlace(t, laketest.KindPostgres))
			before, posing := history(t, place), place
			posing.Catalog = laketest.PostgresProxy(t, place.Catalog, func(body []byte) ([]byte, laketest.Fate) {
				query := anyQuery.Find(body)
				if copied := copiedQuery.FindSubmatch(body); copied != nil {
					query = copied[1]
				}
				if query == nil || knownToIt.Match(query) {
					return body, laketest.Pass
				}
				return bytes.Replace(body, query, []byte(answer), 1), laketest.Pass
			})
			must(0, with(t, posing, true, func(lake *ducklake.Lake) error {
				wantError(t, purgeLake(t, lake), "RockLake")
				_, err := lake.Tables(t.Context(), nil)
				wantError(t, err, "RockLake")
				_, err = PlanBackup(t.Context(), lake, BackupOptions{Destination: place.Dir})
				wantError(t, err, "RockLake")
				sameHistory(t, history(t, place), before)
				return execute(t, lake, "INSERT INTO t (i) SELECT -max(i) FROM t")
			}))
			laketest.Stock(t, place).Expect("SELECT min(i), (SELECT count(*) FROM lake.snapshots()) FROM t", "-101|9")
		})
	}
}
