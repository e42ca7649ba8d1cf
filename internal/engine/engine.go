// Package engine is the embedded DuckDB: its extensions, secrets, limits and
// quoting. Every statement passes through a [Conn], which traces it and keeps
// secrets out of traces and errors.
package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/google/uuid"
)

// Config holds the engine's limits and listeners. Zero values leave DuckDB's defaults.
type Config struct {
	MemoryLimit int64 // bytes
	Threads     int
	File        string       // the default database, if it is not to be in memory
	TempDir     string       // where large operations spill
	Trace       func(string) // receives each statement, secrets masked
	Notify      func(string) // receives notices, such as that an extension is being fetched
	LockWait    *LockWait    // nil for the default limits
}

// LockWait is the user's limit on waiting for a catalog file that another process has locked.
type LockWait struct {
	Limit time.Duration
	// Told keeps the notice of the wait from being given twice.
	Told sync.Once
}

// Engine is one in-memory DuckDB instance. It is safe for concurrent use; its connections are not.
type Engine struct {
	config   Config
	db       *sql.DB
	spillDir string
	secrets  masker
	closed   atomic.Bool

	selectsFromCopy func() bool

	// checksSignatures means that DuckDB checks extensions' signatures. Until then nothing but [Engine.Load] has run.
	checksSignatures bool
	signatureMu      sync.Mutex

	mu     sync.Mutex
	loaded map[string]bool
	conns  map[*Conn]struct{}
}

// Open starts an instance with no extension loaded beyond those linked in.
func Open(config Config) (*Engine, error) {
	if config.TempDir == "" {
		config.TempDir = os.TempDir()
	}
	if config.Notify == nil {
		config.Notify = func(string) {}
	}
	// A folder of its own, since two instances would give their spill files the same names.
	spillDir := filepath.Join(config.TempDir, "lakectl-"+uuid.NewString())
	settings := url.Values{
		"autoinstall_known_extensions": {"false"},
		"allow_unsigned_extensions":    {"true"}, // until the first connection
		"allow_community_extensions":   {"false"},
		"temp_directory":               {spillDir},
	}
	if config.MemoryLimit > 0 {
		settings.Set("memory_limit", strconv.FormatInt(config.MemoryLimit, 10)+"B")
	}
	if config.Threads > 0 {
		settings.Set("threads", strconv.Itoa(config.Threads))
	}
	if home, err := os.UserHomeDir(); err != nil || !isDir(home) {
		// Cron may give no home, and DuckDB would fail as it looks there for these.
		settings.Set("extension_directory", filepath.Join(spillDir, "extensions"))
		settings.Set("secret_directory", filepath.Join(spillDir, "secrets"))
	}
	connector, err := duckdb.NewConnector(config.File+"?"+settings.Encode(), nil)
	if err != nil {
		return nil, fmt.Errorf("start DuckDB: %w", err)
	}
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(0) // a closed Conn must take its transaction and settings with it
	// In a DuckDB file, run-length encoding takes -0.0 for 0.0. DuckDB ignores this setting at its start.
	if _, err := db.ExecContext(context.Background(), "SET disabled_compression_methods = 'rle'"); err != nil {
		return nil, errors.Join(fmt.Errorf("start DuckDB: %w", err), db.Close())
	}
	e := &Engine{config: config, db: db, spillDir: spillDir, loaded: map[string]bool{}, conns: map[*Conn]struct{}{}}
	e.selectsFromCopy = sync.OnceValue(e.probeSelectFromCopy)
	return e, nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Close ends every connection and the instance, which releases attached files.
func (e *Engine) Close() error {
	e.closed.Store(true)
	e.mu.Lock()
	conns := e.conns
	e.conns = map[*Conn]struct{}{}
	e.mu.Unlock()
	for conn := range conns {
		conn.Close()
	}
	return errors.Join(e.db.Close(), os.RemoveAll(e.spillDir))
}

// Connect opens a connection, with a transaction, search path and temporary tables of its own.
func (e *Engine) Connect(ctx context.Context) (*Conn, error) {
	if err := e.requireSignatures(ctx); err != nil {
		return nil, err
	}
	raw, err := e.db.Conn(ctx)
	if err != nil {
		return nil, e.Explain(ctx, err)
	}
	conn := &Conn{engine: e, raw: raw}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.conns[conn] = struct{}{}
	return conn, nil
}

// Exec runs a statement that affects the whole instance, on a connection of its own.
func (e *Engine) Exec(ctx context.Context, statement string) error {
	conn, err := e.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Exec(ctx, statement)
}

// Secret is a DuckDB secret. The values in Hidden are masked in all output.
type Secret struct {
	Name, Type string
	Plain      [][2]string // key and value
	Hidden     [][2]string
}

// SetSecret creates or replaces a secret that lives only in this instance.
func (e *Engine) SetSecret(ctx context.Context, secret Secret) error {
	fields := []string{"TYPE " + secret.Type}
	for _, field := range secret.Plain {
		fields = append(fields, field[0]+" "+Literal(field[1]))
	}
	for _, field := range secret.Hidden {
		if field[1] != "" {
			e.MaskSecret(field[1])
			fields = append(fields, field[0]+" "+Literal(field[1]))
		}
	}
	return e.Exec(ctx, "CREATE OR REPLACE TEMPORARY SECRET "+Ident(secret.Name)+" ("+strings.Join(fields, ", ")+")")
}

// TempDir is a folder, which may not exist yet, that is removed when the engine is closed.
func (e *Engine) TempDir() string { return e.spillDir }

// MaskSecret masks value in every later trace and error.
func (e *Engine) MaskSecret(value string) { e.secrets.add(value) }

// Trace shows a statement to whoever asked to see them. [Conn] calls it for all that it runs.
func (e *Engine) Trace(statement string) {
	if e.config.Trace != nil {
		e.config.Trace(e.secrets.mask(statement))
	}
}

// LockWait is that of the configuration.
func (e *Engine) LockWait() *LockWait { return e.config.LockWait }

// Notify passes a notice to whoever asked for them.
func (e *Engine) Notify(notice string) { e.config.Notify(notice) }

// Broken reports whether an internal error has invalidated the instance, which must then be reopened.
func (e *Engine) Broken(ctx context.Context) bool {
	_, err := e.db.ExecContext(context.WithoutCancel(ctx), "SELECT 1")
	return err != nil
}
