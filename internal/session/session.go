// Package session is an open lake as lakectl's own packages see it: an engine,
// a catalog and storage. It lets them share a ducklake.Lake that exports none of these.
package session

import (
	"context"
	"errors"
	"os"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/catalog/twin"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/storage"
)

// Config says which lake to open, and how.
type Config struct {
	Location catalog.Location
	Writable bool
	// WillQuery has the ducklake extension loaded at once, while that is quick, unless it has yet to be fetched.
	WillQuery bool
	// AnyFormat admits a lake of a format that lakectl cannot work on, so that it can be named or upgraded.
	// It also admits writing to a retired catalog.
	AnyFormat bool
	Engine    engine.Config
}

// Session is an open lake. It is not safe for concurrent use. [Session.Recover]
// replaces Engine and Catalog, so read them from here at each use.
type Session struct {
	Config  Config
	Engine  *engine.Engine
	Catalog *catalog.Catalog
	Storage *storage.Client

	conn   *engine.Conn
	access *Access
	// object is set if the catalog lives in a bucket or on a web server.
	object *object
	// twin is set if the lake was last attached as one.
	twin   *twin.Twin
	closed bool
}

// Open starts an engine and attaches the catalog, but not the lake.
func Open(ctx context.Context, config Config) (*Session, error) {
	s := &Session{Config: config, Storage: storage.New()}
	if config.Location.URL != "" {
		var err error
		if s.object, err = pull(ctx, s.Storage, config); err != nil {
			return nil, explainLoss(ctx, s.Storage, config.Location, err)
		}
		s.Config.Location = s.object.location
	}
	if err := s.open(ctx); err != nil {
		s.object.discard()
		return nil, explainLoss(ctx, s.Storage, config.Location, err)
	}
	return s, nil
}

func (s *Session) open(ctx context.Context) error {
	e, err := engine.Open(s.Config.Engine)
	if err != nil {
		return err
	}
	if _, installed := extension.Find("ducklake"); installed && s.Config.WillQuery {
		_ = e.Load(ctx, "ducklake") // what needs the extension loads it again, and tells of a failure
	}
	c, err := s.openCatalog(ctx, e)
	if err != nil {
		return errors.Join(err, e.Close())
	}
	conn, err := e.Connect(ctx)
	if err != nil {
		c.Close()
		return errors.Join(err, e.Close())
	}
	s.Engine = e
	s.Catalog = c
	s.conn = conn
	s.access = NewAccess(e, s.Storage)
	if s.object != nil && s.Config.Writable {
		c.OnSync(s.push)
	}
	return nil
}

func (s *Session) openCatalog(ctx context.Context, e *engine.Engine) (*catalog.Catalog, error) {
	c, err := catalog.Open(ctx, e, s.Config.Location, s.Config.Writable)
	if err != nil || s.Config.AnyFormat {
		return c, err
	}
	err = c.CheckFormat(ctx)
	if err == nil && s.Config.Writable {
		err = c.CheckLive()
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Conn is the connection for files and temporary tables. It takes no part in the catalog's transactions.
func (s *Session) Conn() *engine.Conn { return s.conn }

// push uploads a catalog that lives in a bucket. It is not interrupted: the caller has to learn whether its commits are saved.
func (s *Session) push(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	if s.Engine.Broken(ctx) { // opening the copy again replays its log
		if err := s.Recover(ctx); err != nil {
			return err
		}
	}
	return s.object.push(ctx, s.Catalog)
}

// Close saves a catalog that lives in a bucket, releases the catalog and stops the engine. It may be called again.
func (s *Session) Close() error {
	err := s.Catalog.Sync(context.Background())
	s.Catalog.OnSync(nil)
	s.closed = true
	defer s.object.discard()
	return errors.Join(err, s.stop())
}

// CloseAtExit is [Session.Close] for a process that ends next. Once a DuckDB file is whole, it leaves the rest to the system.
// DuckDB frees its tables piece by piece, which takes a twentieth of a checkpoint.
func (s *Session) CloseAtExit() error {
	if s.closed || s.object != nil || !s.Catalog.MergeLog(context.Background()) {
		return s.Close()
	}
	return os.RemoveAll(s.Engine.TempDir())
}

func (s *Session) stop() error {
	s.access.Close()
	s.Catalog.Close()
	return s.Engine.Close()
}

// Recover reopens the engine and the catalog, after an internal error has invalidated them.
func (s *Session) Recover(ctx context.Context) error {
	if s.closed {
		return engine.ErrClosed
	}
	_ = s.stop() // a broken engine has nothing left to save
	return s.open(ctx)
}

// DataPath is the folder of the lake's files, with a trailing slash.
func (s *Session) DataPath() string { return s.Catalog.Settings.DataPath }

// Reach lets the engine read and write the lake's files, and any other paths given.
func (s *Session) Reach(ctx context.Context, paths ...string) error {
	if s.Catalog.Settings.Encrypted {
		// DuckDB writes encrypted files only with the OpenSSL that this extension brings.
		if err := s.Engine.Load(ctx, "httpfs"); err != nil {
			return err
		}
	}
	return s.access.Reach(ctx, append([]string{s.DataPath()}, paths...)...)
}

// AttachLake returns a new connection for users' SQL, whose default database is
// the lake. The caller closes it, and does so before asking for another mode.
// A lake of a format that the extension cannot attach is read through a [twin.Twin], and refuses a mode that writes.
func (s *Session) AttachLake(ctx context.Context, mode catalog.LakeMode) (*engine.Conn, error) {
	// Imported files may lie in another store than the data path.
	var stores []string
	err := s.Catalog.Read(ctx, func(tx *catalog.Tx) (err error) {
		stores, err = tx.Files().ForeignStores(ctx)
		return err
	})
	if err != nil && !errors.Is(err, catalog.ErrExtensionOnly) {
		return nil, err
	}
	if err := s.Reach(ctx, stores...); err != nil {
		return nil, err
	}
	if err := s.attach(ctx, mode); err != nil {
		return nil, err
	}
	conn, err := s.Engine.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := conn.Exec(ctx, "USE "+catalog.LakeName); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// Handle holds a session. A type that embeds it gains no exported member.
type Handle struct{ session *Session }

// Handle returns a handle on the session.
func (s *Session) Handle() Handle { return Handle{s} }

func (h Handle) unwrap() *Session { return h.session }

// Lake is a *ducklake.Lake, for the packages below that one.
type Lake interface{ unwrap() *Session }

func (h *Handle) wrap(s *Session) { h.session = s }

// Fill makes a new *ducklake.Lake stand for a session, which the options of its own package could not open.
func Fill(lake interface{ wrap(*Session) }, s *Session) { lake.wrap(s) }

// Of returns the session of a lake.
func Of(lake Lake) *Session { return lake.unwrap() }
