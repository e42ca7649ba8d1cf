package service

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/lakectl/lakectl/pkg/maintenance"
)

const (
	// failuresTolerated in a row may be a restart or a lost race.
	failuresTolerated = 2
	// lockTolerated is how long another process may hold the catalog's file.
	lockTolerated = 10 * time.Minute
	// stallTolerated is how long a round may go without getting any further.
	stallTolerated = time.Hour
)

// status is how the service does, for other goroutines to read.
type status struct {
	// own leaves out the process's metrics, which would clash with those of a textfile collector.
	own       *prometheus.Registry
	all       prometheus.Gatherers
	every     time.Duration
	durations *prometheus.HistogramVec
	failures  *prometheus.CounterVec
	successes *prometheus.GaugeVec
	backups   prometheus.Counter
	// totals each add a figure of every report.
	totals []func(*maintenance.Report)

	mu      sync.Mutex
	backlog maintenance.Backlog
	// failing counts each job's failures in a row.
	failing map[Job]int
	// lockedSince is set while another process has the catalog's file.
	lockedSince time.Time
	lastMoved   time.Time
}

func newStatus(every time.Duration) *status {
	s := &status{own: prometheus.NewRegistry(), every: every, failing: map[Job]int{}, lastMoved: time.Now()}
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.all = prometheus.Gatherers{s.own, process}
	metrics := promauto.With(prometheus.WrapRegistererWithPrefix("lakectl_maintain_", s.own))
	// Prometheus gives every sample a label called job.
	byJob := []string{"work"}
	s.durations = metrics.NewHistogramVec(prometheus.HistogramOpts{
		Name: "duration_seconds", Help: "How long the work took, whether or not it failed.",
		Buckets: prometheus.ExponentialBuckets(0.01, 4, 10),
	}, byJob)
	s.failures = metrics.NewCounterVec(prometheus.CounterOpts{Name: "failures_total", Help: "Attempts that failed, wholly or in part."},
		byJob)
	s.successes = metrics.NewGaugeVec(prometheus.GaugeOpts{Name: "last_success_timestamp_seconds", Help: "When it last succeeded."}, byJob)
	s.backups = metrics.NewCounter(prometheus.CounterOpts{Name: "backups_total", Help: "Backups of the catalog that were saved."})
	for _, job := range []Job{Look, Tables, Full, Backup} {
		s.failures.WithLabelValues(string(job)) // An alert on an increase needs the zero.
	}
	gauge := func(name, help string, value func(maintenance.Backlog) float64) {
		metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return value(s.getBacklog()) })
	}
	gauge("backlog_tables", "Tables that await maintenance.", func(b maintenance.Backlog) float64 { return float64(b.Tables) })
	gauge("backlog_commits", "Commits to those tables.", func(b maintenance.Backlog) float64 { return float64(b.Commits) })
	gauge("backlog_age_seconds", "How long the oldest of them has waited.", func(b maintenance.Backlog) float64 {
		now := time.Now()
		return now.Sub(cmp.Or(b.Since, now)).Seconds()
	})
	gauge("healthy", "1 while /healthz succeeds.", func(maintenance.Backlog) float64 { return map[string]float64{"": 1}[s.complaint()] })
	gauge("backup_failures_in_a_row", "0 unless the last attempt at a backup failed.", func(maintenance.Backlog) float64 {
		return float64(s.failuresOf(Backup))
	})
	total := func(name, help string, value func(totals) int64) {
		counter := metrics.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
		s.totals = append(s.totals, func(r *maintenance.Report) { counter.Add(float64(max(0, value(totalsOf(r))))) })
	}
	total("flushed_rows_total", "Inlined rows written to Parquet.", func(t totals) int64 { return t.flush.Rows })
	total("compacted_files_total", "Data files replaced by compaction.", func(t totals) int64 { return t.compact.FilesReplaced })
	total("written_bytes_total", "Bytes written by both.", func(t totals) int64 { return t.flush.BytesWritten + t.compact.BytesWritten })
	total("expired_snapshots_total", "Snapshots expired.", func(t totals) int64 { return t.expire.SnapshotsExpired })
	total("deleted_files_total", "Files deleted.", func(t totals) int64 { return t.cleanup.FilesDeleted })
	return s
}

// totals are a report's sections, with zeros for the steps that did not run.
type totals struct {
	flush, compact *maintenance.TablesReport
	expire         *maintenance.ExpireReport
	cleanup        *maintenance.CleanupReport
}

func totalsOf(r *maintenance.Report) totals {
	none := &maintenance.TablesReport{}
	return totals{
		cmp.Or(r.Flush, none), cmp.Or(r.Compact, none),
		cmp.Or(r.Expire, &maintenance.ExpireReport{}), cmp.Or(r.Cleanup, &maintenance.CleanupReport{}),
	}
}

// count enters an event, and reports whether a user should hear of it.
func (s *status) count(event *Event) (isNews bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, job := time.Now(), string(event.Job)
	if event.Job != Backup {
		s.lastMoved = now
	}
	if event.Job == Look && isLocked(event.Err) {
		event.Locked, isNews = true, s.lockedSince.IsZero()
		s.lockedSince = cmp.Or(s.lockedSince, now)
		return isNews
	}
	s.durations.WithLabelValues(job).Observe(event.Took.Seconds())
	if event.Report != nil {
		for _, add := range s.totals {
			add(event.Report)
		}
	}
	if event.Err != nil {
		s.failures.WithLabelValues(job).Inc()
		s.failing[event.Job]++
		return true
	}
	if event.Job == Look {
		s.lockedSince = time.Time{}
	}
	s.successes.WithLabelValues(job).SetToCurrentTime()
	event.Recovered = s.failing[event.Job] > 0 && event.Report == nil
	delete(s.failing, event.Job)
	return event.Recovered || event.Report != nil
}

func (s *status) failuresOf(job Job) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failing[job]
}

func (s *status) moved() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastMoved = time.Now()
}

func (s *status) setBacklog(backlog maintenance.Backlog) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backlog = backlog
}

func (s *status) getBacklog() maintenance.Backlog {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.backlog
}

// complaint says why the service is not healthy, or is "". It needs no token, and so names nothing in the lake.
func (s *status) complaint() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.failing[Look] > failuresTolerated:
		return fmt.Sprintf("the catalog could not be read, %d times in a row", s.failing[Look])
	case s.backlog.Failures > failuresTolerated:
		return fmt.Sprintf("maintenance has failed %d times in a row", s.backlog.Failures)
	case s.failing[Backup] > failuresTolerated:
		return fmt.Sprintf("the backup has failed %d times in a row", s.failing[Backup])
	case !s.lockedSince.IsZero() && time.Since(s.lockedSince) > lockTolerated:
		return "another process keeps the catalog's file locked"
	case time.Since(s.lastMoved) > stallTolerated+s.every:
		return "a round has got no further for an hour"
	}
	return ""
}
