package server

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/connection"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/session"
	"github.com/lakectl/lakectl/internal/tablename"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// view is the namespaces and tables that are served, as of one state of the catalog.
type view struct {
	// number rises with each change that may bear on a table.
	number     int64
	stamp      string
	namespaces []catalog.SchemaPath
	tables     []catalog.Table
}

// lookout tells each request how the catalog is after the request came. Those that wait together share one look.
type lookout struct {
	lakes *pool
	// patterns choose the tables, unless there are none.
	patterns []string

	latest atomic.Pointer[view]
	// version is that of the catalog's files before the last look.
	version string

	mutex sync.Mutex
	// next has not begun yet.
	next *look
}

type look struct {
	done chan struct{}
	err  error
}

const decryptHint = "`lakectl export iceberg --decrypt` writes a table's rows in the clear"

// translationsAtOnce lets other tables be brought up to date while a large one is loaded for the first time.
const translationsAtOnce = 3

// connect takes the first look, and returns the connections for translating.
func connect(ctx context.Context, options Options) (*lookout, *pool, error) {
	first := connection.New(options.openLake)
	l := &lookout{lakes: newPool(first)}
	l.latest.Store(&view{})
	var inFile bool
	err := l.lakes.use(ctx, func(s *session.Session) error {
		inFile = s.Catalog.Location.IsFile()
		if s.Catalog.Settings.Encrypted {
			return problem.New("the lake is encrypted, and Iceberg's readers cannot read its files").Hint(decryptHint)
		}
		if err := l.choose(ctx, s, options.Tables); err != nil {
			return err
		}
		return l.read(ctx, s)
	})
	if err != nil || !first.IsShared() {
		return l, l.lakes, err
	}
	others := make([]*connection.Connection, translationsAtOnce)
	for i := range others {
		others[i] = connection.New(options.openLake)
	}
	translating := newPool(others...)
	if inFile {
		translating.gate = new(sync.Mutex)
		l.lakes.gate = translating.gate
	}
	return l, translating, nil
}

// choose gives each name its schema for good, so that a new table of that name in another schema is not served in its place.
func (l *lookout) choose(ctx context.Context, s *session.Session, patterns []string) error {
	tables, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) ([]catalog.Table, error) {
		return tx.Tables().At(ctx, catalog.Present)
	})
	if err != nil {
		return err
	}
	for _, pattern := range patterns {
		found, byGlob, err := tablename.Match(tables, pattern)
		if err != nil {
			return err
		}
		if !byGlob {
			pattern = found[0].String()
		}
		l.patterns = append(l.patterns, pattern)
	}
	return nil
}

// look waits until ctx ends at most. The look itself goes on under life.
func (l *lookout) look(ctx, life context.Context) (*view, error) {
	l.mutex.Lock()
	if l.next == nil {
		l.next = &look{done: make(chan struct{})}
		go l.take(life, l.next)
	}
	mine := l.next
	l.mutex.Unlock()
	select {
	case <-mine.done:
		return l.latest.Load(), mine.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *lookout) take(ctx context.Context, next *look) {
	defer close(next.done)
	next.err = l.lakes.borrow(ctx, func(c *connection.Connection) error {
		l.mutex.Lock()
		l.next = nil
		l.mutex.Unlock()
		version := c.Version(ctx)
		if version != "" && version == l.version {
			return nil
		}
		read := func(lake *ducklake.Lake) error { return l.read(ctx, session.Of(lake)) }
		err := c.Use(ctx, read)
		if err != nil && c.IsShared() { // The database may have closed a connection that was idle.
			err = c.Use(ctx, read)
		}
		if err == nil {
			l.version = version
		}
		return err
	})
}

func (l *lookout) read(ctx context.Context, s *session.Session) error {
	last := l.latest.Load()
	stamp, err := catalog.Get(ctx, s.Catalog, func(tx *catalog.Tx) (string, error) { return tx.State().Stamp(ctx) })
	if err != nil || stamp == last.stamp {
		return err
	}
	if err := reload(ctx, s); err != nil {
		return err
	}
	var schemas []catalog.Schema
	v := &view{number: last.number + 1, stamp: stamp}
	err = s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		if schemas, err = tx.Schemas().Live(ctx); err != nil {
			return err
		}
		v.tables, err = tx.Tables().At(ctx, catalog.Present)
		return err
	})
	if err != nil {
		return err
	}
	v.tables = l.chosen(v.tables)
	for _, schema := range schemas {
		within := func(t catalog.Table) bool {
			inner, outer := t.Schema.Parts(), schema.Name.Parts()
			return len(inner) >= len(outer) && slices.Equal(inner[:len(outer)], outer)
		}
		if l.patterns == nil || slices.ContainsFunc(v.tables, within) {
			v.namespaces = append(v.namespaces, schema.Name)
		}
	}
	slices.SortFunc(v.namespaces, catalog.SchemaPath.Compare)
	l.latest.Store(v)
	return nil
}

// reload refuses a catalog that has been retired or upgraded beyond lakectl since it was opened.
func reload(ctx context.Context, s *session.Session) error {
	version := s.Catalog.Settings.Version
	if err := s.Catalog.Reload(ctx); err != nil {
		return err
	}
	if s.Catalog.Settings.Version == version {
		return s.Catalog.CheckLive()
	}
	return cmp.Or(s.Catalog.CheckFormat(ctx), s.Catalog.CheckLive())
}

func (l *lookout) chosen(tables []catalog.Table) []catalog.Table {
	if l.patterns == nil {
		return tables
	}
	matched := map[int64]bool{}
	for _, pattern := range l.patterns {
		found, _, _ := tablename.Match(tables, pattern) // A table may have been dropped.
		for _, table := range found {
			matched[table.ID] = true
		}
	}
	return slices.DeleteFunc(tables, func(t catalog.Table) bool { return !matched[t.ID] })
}
