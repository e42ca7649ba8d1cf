package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/iceberg/export"
	"github.com/lakectl/lakectl/internal/iceberg/server"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/laketest/tool"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// jar returns the path of one that `make interop` has fetched, and skips the test in any other run.
func jar(t *testing.T, name string) string {
	runtime := os.Getenv("LAKECTL_SPARK_JAR")
	if runtime == "" {
		t.Skip("run `make interop`")
	}
	return filepath.Join(filepath.Dir(runtime), name)
}

const awsJar = "iceberg-aws-bundle.jar"

func (s *served) spark() reader {
	modules := filepath.Dir(filepath.Dir(filepath.Dir(ensure(s.t, tool.Spark))))
	return s.python("spark", modules, os.Getenv("LAKECTL_SPARK_JAR"), jar(s.t, awsJar))
}

// startJava runs a server in a folder until the test ends, and waits until ready reports true.
func (s *served) startJava(java, dir string, ready func() bool, args ...string) {
	log, err := os.Create(filepath.Join(dir, "log"))
	must(s.t, err)
	defer log.Close()
	cmd := exec.CommandContext(s.t.Context(), java, append([]string{"-Xmx2g", "-XX:TieredStopAtLevel=1"}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = dir, log, log, append(os.Environ(), server.TokenVariable+"="+token)
	must(s.t, cmd.Start())
	s.t.Cleanup(func() {
		_ = cmd.Wait() // It has been killed.
		if text, _ := os.ReadFile(log.Name()); s.t.Failed() {
			s.t.Logf("%s", text[max(len(text)-4000, 0):])
		}
	})
	s.eventually("Java is ready", ready)
}

// trinoResult is a page of a query's result, or the last one with the rows of all.
type trinoResult struct {
	ID, NextURI string
	Data        [][]*string
	Error       *struct{ Message string }
}

func callTrino(t *testing.T, method, url, body string, result any) error {
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	request.Header.Set("X-Trino-User", "tests")
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	return errors.Join(json.NewDecoder(answer.Body).Decode(result), answer.Body.Close())
}

func askTrino(t *testing.T, url, statement string) (result trinoResult, err error) {
	err = callTrino(t, http.MethodPost, url+"/v1/statement", statement, &result)
	for err == nil && result.NextURI != "" {
		var page trinoResult
		err = callTrino(t, http.MethodGet, result.NextURI, "", &page)
		page.Data = append(result.Data, page.Data...)
		result = page
	}
	if result.Error != nil {
		err = errors.New(result.Error.Message)
	}
	return result, err
}

// splitsOf returns how many splits a query has scanned. A small file is one split.
func splitsOf(t *testing.T, url, query string) (splits int) {
	var info struct {
		FinalQueryInfo bool
		QueryStats     struct {
			OperatorSummaries []struct {
				OperatorType string
				TotalDrivers int
			}
		}
	}
	for !info.FinalQueryInfo {
		time.Sleep(100 * time.Millisecond)
		must(t, callTrino(t, http.MethodGet, url+"/v1/query/"+query, "", &info))
	}
	for _, operator := range info.QueryStats.OperatorSummaries {
		if strings.Contains(operator.OperatorType, "Scan") {
			splits += operator.TotalDrivers
		}
	}
	return splits
}

func (s *served) startTrino() (url string) {
	t := s.t
	prefix, dir, port := filepath.Dir(filepath.Dir(ensure(t, tool.Trino))), t.TempDir(), laketest.FreePort()
	url = fmt.Sprint("http://127.0.0.1:", port)
	config := fmt.Sprintf(`node.environment=test
		node.bind-ip=127.0.0.1
		node.internal-address=127.0.0.1
		http-server.http.port=%d
		discovery.uri=%s`, port, url)
	must(t, errors.Join(os.MkdirAll(dir+"/etc/catalog", 0o777), os.Mkdir(dir+"/plugin", 0o777)))
	must(t, os.Symlink(prefix+"/opt/trino-server/plugin/iceberg", dir+"/plugin/iceberg"))
	must(t, os.WriteFile(dir+"/etc/config.properties", []byte(config), 0o600))
	must(t, os.WriteFile(dir+"/etc/catalog/lake.properties", []byte(s.settings("trino")), 0o600))
	ready := func() bool {
		_, err := askTrino(t, url, "SHOW SCHEMAS FROM lake")
		return err == nil
	}
	s.startJava(prefix+"/bin/java", dir, ready, "-XX:+UseG1GC", "-Djdk.attach.allowAttachSelf=true", "-Dconfig=etc/config.properties",
		"-cp", prefix+"/opt/trino-server/lib/*", "io.trino.server.TrinoServer")
	return url
}

// trino gives its values as text, which the judge reads as the columns of the rows that it expects.
func (s *served) trino() reader {
	url := s.startTrino()
	return reader{"Trino", func(q query) (string, int) {
		from := engine.Ident("lake", q.Table[0], q.Table[1])
		switch {
		case q.Tag != "":
			from += " FOR VERSION AS OF " + laketest.Quote(q.Tag)
		case q.Snapshot != 0:
			from += fmt.Sprintf(" FOR VERSION AS OF BIGINT '%d'", q.Snapshot)
		}
		from += " WHERE " + q.Filter
		var texts, values []string
		for i, column := range s.db.Rows("DESCRIBE expected") {
			name, kind := engine.Ident(column[0]), column[1]
			text, value := "CAST("+name+" AS varchar)", fmt.Sprintf("texts[%d]", i+1)
			if strings.HasPrefix(kind, "STRUCT") || strings.HasSuffix(kind, "[]") {
				text, value = "json_format(CAST("+name+" AS json))", value+"::JSON"
			}
			texts, values = append(texts, text), append(values, value+"::"+kind)
		}
		result, err := askTrino(s.t, url, "SELECT "+strings.Join(texts, ", ")+" FROM "+from)
		must(s.t, err)
		if q.Count {
			return "", splitsOf(s.t, url, result.ID)
		}
		rows, err := json.Marshal(result.Data)
		must(s.t, err)
		const asRows = "(SELECT %s FROM unnest(%s::JSON::VARCHAR[][]) r(texts))"
		return fmt.Sprintf(asRows, strings.Join(values, ", "), laketest.Quote(string(rows))), 0
	}}
}

func TestInteropSparkAndTrinoReadALakeOnS3(t *testing.T) {
	jar(t, awsJar)
	place := laketest.NewPlace(t, laketest.KindPostgres).OnS3(t)
	r := playRandom(t, place, 2, len(steps), func(s *served) []reader { return []reader{s.spark(), s.trino(), s.pyIceberg()} })
	r.db.Exec(addDefaults)
	r.expectDefaults(r.readers)

	r.db.Exec(`CREATE TABLE events (id BIGINT, region VARCHAR, day DATE);
		ALTER TABLE events SET PARTITIONED BY (region, year(day), month(day));
		INSERT INTO events SELECT i, 'r' || i % 5, DATE '2025-01-01' + (i // 100)::INT FROM range(36500) r(i);
		CREATE TABLE keyed (id BIGINT); ALTER TABLE keyed SET PARTITIONED BY (bucket(8, id)); INSERT INTO keyed FROM range(1000)`)
	for _, c := range []struct {
		table, filter string
		files         int
	}{
		{"events", "true", 60}, {"events", "region = 'r1'", 12}, {"events", "id = 20000", 5},
		{"events", "region = 'r1' AND id >= 36000", 1}, {"keyed", "id = 500", 1},
	} {
		q := all(c.table)
		q.Filter = c.filter
		r.expect(r.readers, q, c.table)
		q.Count = true
		for _, engine := range r.readers {
			_, files := engine.read(q)
			t.Logf("%s reads %d files of %s where %s", engine.name, files, c.table, c.filter)
			if files != c.files {
				t.Errorf("it should read %d", c.files)
			}
		}
	}
}

func TestInteropAnExportIsRegisteredInIcebergsOwnRESTCatalog(t *testing.T) {
	classes := jar(t, "rest-catalog/*") + string(filepath.ListSeparator) + jar(t, awsJar)
	source, err := filepath.Abs("testdata/RestCatalog.java")
	must(t, err)
	s := newLake(t, laketest.NewPlace(t, laketest.KindSQLite).OnS3(t), someFiles)
	to, port := laketest.S3(t), fmt.Sprint(laketest.FreePort())
	s.url = "http://127.0.0.1:" + port
	ready := func() bool {
		got, err := s.ask(http.DefaultClient, http.MethodGet, "/v1/config", "")
		return err == nil && got.Status == http.StatusOK
	}
	s.startJava("java", t.TempDir(), ready, "-cp", classes, source, port, to)
	readers := localReaders(s)
	for _, statement := range []string{
		"FROM t", "FROM t", "UPDATE t SET id = -id WHERE id < 30",
		"ALTER TABLE t ADD COLUMN p INT; ALTER TABLE t SET PARTITIONED BY (p); INSERT INTO t SELECT i, i % 2 FROM range(40) r(i)",
		"ALTER TABLE t RENAME p TO q; DELETE FROM t WHERE q = 1", "ALTER TABLE t ADD COLUMN ns TIMESTAMP_NS",
	} {
		s.db.Exec(statement)
		t.Log(statement)
		carryOut(s, func(ctx context.Context, lake *ducklake.Lake) (ducklake.Plan[export.Report], error) {
			return export.Plan(ctx, lake, export.Options{Tables: []string{"t"}, To: to, Register: "rest:" + s.url})
		})
		s.expect(readers, all("t"), "t")
	}
}
