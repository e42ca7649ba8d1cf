package bench

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// largeCatalog makes a lake whose catalog takes about 100 MB in its database, and reports that size.
// Each file has bounds of its own, or a DuckDB file would store them in next to nothing.
func largeCatalog(b *testing.B, kind string) laketest.Place {
	files := map[string]int{laketest.KindDuckDB: 300_000, laketest.KindPostgres: 70_000}[kind]
	place := aged(b, kind, stream(files))
	if kind == laketest.KindPostgres {
		size := ask(b, place, "FROM postgres_query('__ducklake_metadata_lake', 'SELECT pg_database_size(current_database())')")
		bytes, err := strconv.ParseFloat(size, 64)
		must(b, err)
		b.ReportMetric(bytes/1e6, "catalog-MB")
		return place
	}
	tell(b, place, `UPDATE ~file_column_stats SET column_size_bytes = hash(data_file_id, column_id) % 100000,
		min_value = concat(min_value, '.', hash(data_file_id, column_id, 0)),
		max_value = concat(max_value, '.', hash(data_file_id, column_id, 1))`)
	info, err := os.Stat(place.Catalog)
	must(b, err)
	b.ReportMetric(float64(info.Size())/1e6, "catalog-MB")
	return place
}

// BenchmarkBackupDelay times how long each commit of a steady writer waits until a complete backup has it.
func BenchmarkBackupDelay(b *testing.B) {
	b.Run("served", func(b *testing.B) {
		place := largeCatalog(b, laketest.KindDuckDB)
		server := exec.CommandContext(b.Context(), binary(b), "serve", "-c", place.Catalog, "--listen", "127.0.0.1:0",
			"--backup", place.Dir+"/backups", "--json")
		server.Env, server.Stderr = append(os.Environ(), "LAKECTL_QUACK_TOKEN="+laketest.QuackToken), os.Stderr
		out, err := server.StdoutPipe()
		must(b, err)
		must(b, server.Start())
		var started struct{ Catalog string }
		must(b, json.NewDecoder(out).Decode(&started))
		place.Kind, place.Catalog = laketest.KindQuack, started.Catalog
		timeBackups(b, place)
		must(b, server.Process.Signal(syscall.SIGTERM))
		_ = server.Wait() // The figures are taken.
		b.ReportMetric((server.ProcessState.UserTime() + server.ProcessState.SystemTime()).Seconds(), "server-cpu-s")
	})
	b.Run(laketest.KindPostgres, func(b *testing.B) {
		place := largeCatalog(b, laketest.KindPostgres)
		backups, err := lifecycle.NewBackups(lifecycle.BackupOptions{Destination: place.Dir + "/backups"})
		must(b, err)
		open := func(ctx context.Context) (*ducklake.Lake, error) {
			return ducklake.Open(ctx, place.Catalog, ducklake.Options{Writable: true})
		}
		ctx, stop := context.WithCancel(b.Context())
		var following sync.WaitGroup
		defer following.Wait()
		defer stop()
		following.Go(func() {
			backups.Follow(ctx, open, func(attempt lifecycle.Attempt) {
				if attempt.Err != nil && ctx.Err() == nil {
					b.Error(attempt.Err)
				}
			})
		})
		timeBackups(b, place)
	})
}

// newestBackup returns the snapshot and size of the newest complete backup, or -1.
func newestBackup(b *testing.B, place laketest.Place) (snapshot int, size int64) {
	names, err := filepath.Glob(place.Dir + "/backups/lake-*")
	must(b, err)
	if len(names) == 0 {
		return -1, 0
	}
	info, err := os.Stat(slices.Max(names))
	must(b, err)
	snapshot, err = strconv.Atoi(strings.Split(info.Name(), "-")[2])
	must(b, err)
	return snapshot, info.Size()
}

func timeBackups(b *testing.B, place laketest.Place) {
	const writeFor, giveUpAfter = 30 * time.Second, 5 * time.Minute
	start := time.Now()
	base, size := -1, int64(0)
	for ; base < 0 && time.Since(start) < giveUpAfter; time.Sleep(20 * time.Millisecond) {
		base, size = newestBackup(b, place)
	}
	first := time.Since(start)

	// The writer is the only one, so its nth commit is the nth snapshot after the first backup's.
	writer := laketest.Stock(b, place)
	commits := make(chan time.Time, 1000)
	go func() {
		defer close(commits)
		for began := time.Now(); time.Since(began) < writeFor; time.Sleep(100 * time.Millisecond) {
			if err := writer.Try("INSERT INTO t0 (c0) FROM range(100)"); err != nil {
				b.Error(err)
				return
			}
			commits <- time.Now()
		}
	}()
	var delays []time.Duration
	for committed := range commits {
		for saved := -1; saved <= base+len(delays); saved, size = newestBackup(b, place) {
			if time.Since(committed) > giveUpAfter {
				b.Fatal("a commit was not backed up")
			}
			if saved >= 0 {
				time.Sleep(20 * time.Millisecond)
			}
		}
		delays = append(delays, time.Since(committed))
	}
	slices.Sort(delays)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(size)/1e6, "backup-MB")
	b.ReportMetric(first.Seconds(), "first-s")
	b.ReportMetric(float64(len(delays)), "commits")
	b.ReportMetric(delays[len(delays)/2].Seconds(), "median-s")
	b.ReportMetric(delays[len(delays)-1].Seconds(), "longest-s")
}
