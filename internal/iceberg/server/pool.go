package server

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lakectl/lakectl/internal/connection"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// pool lends connections to the lake. The last one that came back goes out first, so that others open only when they are needed.
type pool struct {
	// gate, if set, is shared with other pools; see [pool.pass].
	gate    *sync.Mutex
	turns   chan struct{}
	mutex   sync.Mutex
	idle    []*connection.Connection
	closing sync.Once
}

// openLake turns off DuckDB's cache of files, which would only grow: what is needed of a file is kept after it is read once.
func (o Options) openLake(ctx context.Context) (*ducklake.Lake, error) {
	lake, err := o.Open(ctx)
	if err != nil {
		return nil, err
	}
	if err := session.Of(lake).Engine.Exec(ctx, "SET enable_external_file_cache = false"); err != nil {
		return nil, errors.Join(err, lake.Close())
	}
	return lake, nil
}

func newPool(connections ...*connection.Connection) *pool {
	return &pool{turns: make(chan struct{}, len(connections)), idle: connections}
}

func (p *pool) borrow(ctx context.Context, work func(*connection.Connection) error) error {
	select {
	case p.turns <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	p.mutex.Lock()
	c := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	p.mutex.Unlock()
	defer func() {
		p.mutex.Lock()
		p.idle = append(p.idle, c)
		p.mutex.Unlock()
		<-p.turns
	}()
	defer p.pass()()
	return work(c)
}

// pass keeps short uses of a catalog's file from overlapping. SQLite locks its file when the last
// connection closes, as it does after each transaction, and one that opens it just then sleeps for a whole second.
func (p *pool) pass() (leave func()) {
	if p.gate == nil {
		return func() {}
	}
	const shortUse = 500 * time.Millisecond
	p.gate.Lock()
	leave = sync.OnceFunc(p.gate.Unlock)
	time.AfterFunc(shortUse, leave)
	return leave
}

func (p *pool) use(ctx context.Context, work func(*session.Session) error) error {
	return p.borrow(ctx, func(c *connection.Connection) error {
		return c.Use(ctx, func(lake *ducklake.Lake) error { return work(session.Of(lake)) })
	})
}

// close waits for the connections that are lent, and lends no more.
func (p *pool) close() (err error) {
	p.closing.Do(func() {
		for range cap(p.turns) {
			p.turns <- struct{}{}
		}
		for _, c := range p.idle {
			err = errors.Join(err, c.Close())
		}
	})
	return err
}
