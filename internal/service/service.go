// Package service keeps maintenance and backups running on a lake, through whatever fails, and tells Prometheus how they do.
package service

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lakectl/lakectl/internal/connection"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/pkg/ducklake"
	"github.com/lakectl/lakectl/pkg/maintenance"
)

// Config says what to keep running.
type Config struct {
	// Open opens the lake for writing. It is called again after a failure, and whenever a catalog file has been freed.
	Open    func(context.Context) (*ducklake.Lake, error)
	Options maintenance.Options
	Pace    maintenance.Pace
	// Tell is told of each round, and of each failure but a backup's.
	Tell func(Event)
	// Backups may be nil. TellBackup is told of each attempt, perhaps from another goroutine.
	Backups    *lifecycle.Backups
	TellBackup func(lifecycle.Attempt)
}

// Job is a kind of work.
type Job string

// The jobs.
const (
	// Look reads the log of snapshots.
	Look Job = "look"
	// Tables flushes and compacts those that are due.
	Tables Job = "tables"
	// Full is a whole checkpoint.
	Full   Job = "full"
	Backup Job = "backup"
)

// Event is how a job ended.
type Event struct {
	Job  Job
	Took time.Duration
	// Report is that of a round, if it began.
	Report *maintenance.Report
	Err    error
	// Recovered means that the job works again after it had failed.
	Recovered bool
	// Locked means that the error is only that another process has the catalog's file.
	Locked bool
}

const (
	// backupEvery leaves a backup most of ten seconds.
	backupEvery = time.Second
	// longestBackoff is the most time between two attempts to reach the catalog, or to back it up.
	longestBackoff = 30 * time.Second
)

// Service maintains one lake.
type Service struct {
	config  Config
	watcher *maintenance.Watcher
	lake    *connection.Connection
	status  *status
	// nextBackup is when to try again after a failure, on a lake that is not shared.
	nextBackup time.Time
}

// Start opens the lake and checks the options against it. It fails only for what waiting would not mend.
func Start(ctx context.Context, config Config) (*Service, error) {
	s := &Service{config: config, lake: connection.New(config.Open), status: newStatus(config.Pace.Every)}
	s.config.Options.Progress = func(maintenance.Progress) { s.status.moved() }
	var err error
	if s.watcher, err = maintenance.NewWatcher(s.config.Options, config.Pace); err != nil {
		return nil, err
	}
	err = s.lake.Use(ctx, func(lake *ducklake.Lake) error {
		_, err := maintenance.PlanCheckpoint(ctx, lake, config.Options)
		return err
	})
	if err != nil && ctx.Err() == nil && failure.Of(err) != failure.Transient && !errors.Is(err, problem.ErrBusy) {
		return nil, err
	}
	return s, nil
}

// Run works until ctx ends, and closes the lake.
func (s *Service) Run(ctx context.Context) error {
	var backups sync.WaitGroup
	defer backups.Wait()
	backingUp := false
	for failures := 0; ctx.Err() == nil; {
		worked, err := s.turn(ctx)
		// A lake that others can open at the same time is backed up beside the rounds, however long they take.
		if s.config.Backups != nil && s.lake.IsShared() && !backingUp {
			backingUp = true
			backups.Go(func() { s.config.Backups.Follow(ctx, s.config.Open, s.recordBackup) })
		}
		wait := s.config.Pace.Every
		if s.config.Backups != nil && !backingUp {
			wait = min(wait, backupEvery)
		}
		switch {
		case err != nil && !isLocked(err):
			failures++
			wait = failure.Backoff(failures, wait, longestBackoff)
		case worked && s.lake.IsShared():
			failures, wait = 0, 0
		default:
			failures = 0
		}
		sleep(ctx, wait)
	}
	return s.lake.Close()
}

// isLocked is true while another process has the catalog's file, as a writer may at any time.
func isLocked(err error) bool { return failure.Why(err) == failure.Locked }

func sleep(ctx context.Context, wait time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(wait):
	}
}

// turn looks at the log, and does one round if any is due. Its error is that of the look.
func (s *Service) turn(ctx context.Context) (worked bool, err error) {
	defer func() { s.status.setBacklog(s.watcher.Backlog()) }()
	started := time.Now()
	retriesBackup := !s.nextBackup.IsZero() && started.After(s.nextBackup)
	if !s.lake.MayHaveChanged(ctx) && !s.watcher.Due() && !retriesBackup {
		s.record(ctx, Event{Job: Look}, started)
		return false, nil
	}
	var round *maintenance.Round
	var roundErr error
	err = s.lake.Use(ctx, func(lake *ducklake.Lake) error {
		if err := s.watcher.Look(ctx, lake); err != nil {
			return err
		}
		s.record(ctx, Event{Job: Look}, started)
		s.status.setBacklog(s.watcher.Backlog())
		if s.config.Backups != nil && !s.lake.IsShared() && started.After(s.nextBackup) {
			s.backUp(ctx, lake)
		}
		started = time.Now()
		round, roundErr = s.watcher.Work(ctx, lake)
		return nil
	})
	if round == nil {
		if err != nil {
			s.record(ctx, Event{Job: Look, Err: err}, started)
		}
		return false, err
	}
	// A catalog in a bucket has the round's commits only once it is closed.
	event := Event{Job: Tables, Report: round.Report, Err: errors.Join(roundErr, err)}
	if round.Full {
		event.Job = Full
	}
	s.record(ctx, event, started)
	// Opened anew, the lake has fresh connections and credentials, and none of the memory that the round took.
	if round.Full || roundErr != nil {
		_ = s.lake.Close() // The next look finds what is wrong.
	}
	return true, nil
}

// backUp is for a lake that only one can have open. Nobody commits during a round there, so no backup is late for one.
func (s *Service) backUp(ctx context.Context, lake *ducklake.Lake) {
	started := time.Now()
	var attempt lifecycle.Attempt
	attempt.Backup, attempt.Err = s.config.Backups.Save(ctx, lake)
	attempt.Took, s.nextBackup = time.Since(started), time.Time{}
	if attempt.Err != nil && attempt.Backup == nil {
		attempt.Retry = failure.Backoff(s.status.failuresOf(Backup)+1, backupEvery, longestBackoff).Round(backupEvery)
		s.nextBackup = time.Now().Add(attempt.Retry)
	}
	if ctx.Err() == nil {
		s.recordBackup(attempt)
	}
}

func (s *Service) recordBackup(attempt lifecycle.Attempt) {
	if attempt.Backup != nil {
		s.status.backups.Inc()
	}
	s.status.count(&Event{Job: Backup, Took: attempt.Took, Err: attempt.Err})
	s.config.TellBackup(attempt)
}

// record counts an event, and tells of it unless it is routine.
func (s *Service) record(ctx context.Context, event Event, started time.Time) {
	if ctx.Err() != nil {
		return // It was stopped, and has not failed.
	}
	event.Took = time.Since(started)
	isNews := s.status.count(&event)
	if isNews {
		s.config.Tell(event)
	}
}
