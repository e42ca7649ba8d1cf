package laketest

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) { Main(m) }

func TestStockKeepsALakeInEveryPlace(t *testing.T) {
	t.Parallel()
	Backends(t, func(t *testing.T, place Place) {
		if place.Kind == KindPostgres {
			place = place.OnS3(t)
		}
		stock := Stock(t, place)
		stock.Exec("CREATE TABLE t AS SELECT i, if(i = 1, NULL, [i]) AS l FROM range(100) r(i)")
		stock.Close()

		stock = Stock(t, place, "READ_ONLY")
		stock.Expect("FROM t WHERE i < 3 ORDER BY i DESC;", "2|[2]; 1|NULL; 0|[0]")
		stock.Expect("SELECT sum(i) FROM read_parquet("+Quote(place.DataPath+"**/*.parquet")+")", "4950")
		if stock.Try("DELETE FROM t") == nil {
			t.Error("wrote to a read-only lake")
		}
	})
}

func TestServersWantTheirPasswords(t *testing.T) {
	t.Parallel()
	url, prefix := Postgres(t), S3(t)
	d := Plain(t, "postgres_scanner", "httpfs")
	err := d.Try("ATTACH " + Quote(strings.Replace(url, PostgresPassword, "wrong", 1)) + " AS p (TYPE postgres)")
	if err == nil || !strings.Contains(err.Error(), "password authentication failed") {
		t.Errorf("PostgreSQL: %v", err)
	}
	d.Exec(fmt.Sprintf("CREATE OR REPLACE SECRET (TYPE s3, KEY_ID '%s', SECRET 'wrong', ENDPOINT '%s', URL_STYLE 'path', USE_SSL false)",
		S3KeyID, strings.TrimPrefix(os.Getenv("AWS_ENDPOINT_URL"), "http://")))
	if err := d.Try("COPY (SELECT 1) TO " + Quote(prefix+"a.csv")); err == nil || !strings.Contains(err.Error(), "403") {
		t.Errorf("S3: %v", err)
	}
}

func TestServerEndsWithAKilledTest(t *testing.T) {
	const role = "LAKETEST_VICTIM"
	if os.Getenv(role) != "" {
		s := postgres.get(t)
		fmt.Println(s.port, s.dir)
		time.Sleep(time.Minute)
		return
	}
	t.Parallel()
	postgres.get(t)
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), role+"=1")
	output, err := victim.StdoutPipe()
	check(t, err)
	check(t, victim.Start())
	var port int
	var dir string
	_, err = fmt.Fscan(bufio.NewReader(output), &port, &dir)
	check(t, err)
	if isFree(port) {
		t.Fatal("the server is not listening")
	}
	check(t, victim.Process.Kill())
	_ = victim.Wait()
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) && isFree(port) {
			return
		}
	}
	t.Error("the server or its folder outlived the test")
}
