package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/robfig/cron/v3"
	"golang.org/x/sync/errgroup"
	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	"sigs.k8s.io/yaml"

	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/laketest/tool"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// deployed returns a file of deploy/ with its system paths moved into dir.
func deployed(t *testing.T, name, dir string) string {
	t.Helper()
	text, err := os.ReadFile("../../deploy/" + name)
	must(t, err)
	binary, err := exec.LookPath("lakectl")
	must(t, err)
	paths := strings.NewReplacer("/usr/bin/lakectl", binary, "/etc/lakectl", dir, "/var/lib/prometheus/node-exporter", dir)
	return paths.Replace(string(text))
}

// runBare runs a command line as cron would, or worse: with no home folder and no way to fetch an extension.
func runBare(t *testing.T, line string) (string, error) {
	path, err := extension.Ensure(t.Context(), "ducklake", nil)
	must(t, err)
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", line)
	cmd.Dir, cmd.Env = "/", []string{"LAKECTL_EXTENSION_SOURCES=none", "LAKECTL_EXTENSION_DIR=" + filepath.Dir(path)}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// configuredLake has a lakectl.toml in its folder, and a table to flush whose list needs the extension.
func configuredLake(t *testing.T) laketest.Place {
	place := laketest.NewPlace(t, laketest.KindDuckDB)
	stock := laketest.Stock(t, place)
	stock.Exec("CREATE TABLE t AS SELECT [1, 2] AS xs")
	stock.Close()
	must(t, os.WriteFile(place.Dir+"/lakectl.toml", fmt.Appendf(nil, "catalog = %q\n", place.Catalog), 0o600))
	return place
}

func TestTheCrontabLineRunsSilently(t *testing.T) {
	t.Parallel()
	place := configuredLake(t)
	entry := regexp.MustCompile(`(?m)^((?:[\d*]+ ){5})(.*)$`).FindStringSubmatch(deployed(t, "crontab", place.Dir))
	_, err := cron.ParseStandard(entry[1])
	must(t, err)
	if out, err := runBare(t, entry[2]); out != "" || err != nil {
		t.Errorf("output %q, error %v", out, err)
	}
	written, err := os.ReadFile(place.Dir + "/lakectl.prom")
	if !regexp.MustCompile(`(?s)_exit_code\{lake="[^"]*lake.ducklake"\} 0\n.*_flushed_rows\{[^}]*\} 1\n`).Match(written) {
		t.Errorf("metrics %s, error %v", written, err)
	}
	laketest.Stock(t, place).Expect("SELECT xs, filename LIKE '%.parquet' FROM t", "[1, 2]|true")
}

func TestTheSystemdUnitsAreValidAndRun(t *testing.T) {
	t.Parallel()
	place := configuredLake(t)
	service := deployed(t, "lakectl-checkpoint.service", place.Dir)
	execStart := regexp.MustCompile(`ExecStart=(.*)`).FindStringSubmatch(service)[1]
	if out, err := runBare(t, execStart); !strings.Contains(out, "Flushed 1 inlined row") || err != nil {
		t.Errorf("output %q, error %v", out, err)
	}
	if runtime.GOOS != "linux" {
		return
	}
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		laketest.Unavailable(t, "systemd-analyze is not installed")
	}
	args := []string{"verify", "--man=no"}
	for _, name := range []string{"lakectl-checkpoint.service", "lakectl-checkpoint.timer", "lakectl-maintain.service"} {
		args = append(args, filepath.Join(place.Dir, name))
		must(t, os.WriteFile(args[len(args)-1], []byte(deployed(t, name, place.Dir)), 0o644))
	}
	// An unknown key is only a warning, so any word on these units fails.
	analyze := exec.CommandContext(t.Context(), "systemd-analyze", args...)
	if out, err := analyze.CombinedOutput(); err != nil || regexp.MustCompile(`lakectl-(checkpoint|maintain)`).Match(out) {
		t.Errorf("systemd-analyze: %v\n%s", err, out)
	}
}

func TestTheServicesFilesFitTheService(t *testing.T) {
	t.Parallel()
	place := configuredLake(t)
	var deployment apps.Deployment
	must(t, yaml.UnmarshalStrict([]byte(deployed(t, "kubernetes-deployment.yaml", "")), &deployment))
	container := deployment.Spec.Template.Spec.Containers[0]
	unit := regexp.MustCompile(`ExecStart=(.*)`).FindStringSubmatch(deployed(t, "lakectl-maintain.service", place.Dir))[1]
	// The last address counts, and keeps both on loopback.
	m := startMaintainer(t, nil, append(strings.Fields(unit)[2:], "--listen", "127.0.0.1:0")...)
	m.untilMetric("flushed_rows_total", 1)
	m.stop()
	m = startMaintainer(t, []string{"LAKECTL_CATALOG=" + place.Catalog}, append(container.Command[2:], "--listen", "127.0.0.1:0")...)
	m.untilMetric(fullRounds, 1)
	if status, _ := m.get(container.ReadinessProbe.HTTPGet.Path); status != http.StatusOK {
		t.Errorf("the probe gives %d", status)
	}
	_, metrics := m.get("/metrics")
	m.stop()

	for _, name := range regexp.MustCompile(`lakectl_maintain_\w+`).FindAllString(deployed(t, "prometheus-alerts.yaml", ""), -1) {
		if !strings.Contains(metrics, "# TYPE "+name+" ") {
			t.Errorf("an alert needs %s, which is no metric", name)
		}
	}
}

func TestSoakPromtoolAcceptsTheMetricsAndAlerts(t *testing.T) {
	laketest.Soak(t)
	promtool, err := tool.Promtool.Ensure(t.Context())
	if err != nil {
		laketest.Unavailable(t, "%v", err)
	}
	m := startMaintainer(t, nil, "-c", configuredLake(t).Catalog)
	m.untilMetric(fullRounds, 1)
	_, metrics := m.get("/metrics")
	m.stop()
	checks := []string{"check metrics", "check rules ../../deploy/prometheus-alerts.yaml", "test rules testdata/alerts_test.yaml"}
	for _, args := range checks {
		check := exec.CommandContext(t.Context(), promtool, strings.Fields(args)...)
		check.Stdin = strings.NewReader(metrics)
		if out, err := check.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
}

func TestTheCronJobsWorkersShareOneCheckpoint(t *testing.T) {
	t.Parallel()
	var cronJob batch.CronJob
	must(t, yaml.UnmarshalStrict([]byte(deployed(t, "kubernetes-cronjob.yaml", "")), &cronJob))
	job := cronJob.Spec.JobTemplate.Spec
	if _, err := cron.ParseStandard(cronJob.Spec.Schedule); err != nil || *job.CompletionMode != batch.IndexedCompletion ||
		cronJob.GroupVersionKind() != batch.SchemeGroupVersion.WithKind("CronJob") {
		t.Fatalf("not an indexed CronJob: %v", err)
	}
	for _, kind := range []string{laketest.KindPostgres, laketest.KindQuack} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			place := laketest.NewPlace(t, kind)
			stock := laketest.Stock(t, place)
			const tables = 6
			for i := range tables {
				stock.Exec(fmt.Sprintf("CREATE TABLE t%d AS FROM range(20) r(id); INSERT INTO t%[1]d VALUES (%[1]d)", i))
			}
			reports := make([]maintenance.Report, *job.Completions)
			var workers errgroup.Group
			for i := range reports {
				template := strings.Join(job.Template.Spec.Containers[0].Command, " ")
				command := strings.Fields(strings.ReplaceAll(template, "$(SHARD)", fmt.Sprint(i)))
				workers.Go(func() error {
					var log strings.Builder
					cmd := exec.CommandContext(t.Context(), command[0], append(command[1:], "--json")...)
					cmd.Env, cmd.Stderr = append(os.Environ(), "LAKECTL_CATALOG="+place.Catalog), &log
					out, err := cmd.Output()
					if err != nil || !json.Valid([]byte(log.String())) {
						return fmt.Errorf("worker %d logged %s: %w", i, log.String(), err)
					}
					return json.Unmarshal(out, &reports[i])
				})
			}
			must(t, workers.Wait())
			var done []string
			for _, r := range reports {
				done = append(done, fmt.Sprint(r.Flush.Rows, len(r.Compact.Tables), r.Expire != nil, r.Cleanup != nil))
			}
			if got := strings.Join(done, ", "); got != "1 1 true true, 2 2 false false, 2 2 false false, 1 1 false false" {
				t.Errorf("rows flushed, tables compacted, expiry and cleanup by worker: %s", got)
			}
			for i := range tables {
				stock.Expect(fmt.Sprintf("SELECT sum(id), count(DISTINCT filename) FROM t%d", i), fmt.Sprint(190+i, "|1"))
			}
		})
	}
}
