package catalog

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// lockPatience is how long to wait for another process to let go of a catalog file.
const lockPatience = 5 * time.Second

// LakeMode says how the extension attaches the lake. The zero value is the present, writable if the catalog is.
type LakeMode struct {
	ReadOnly bool
	At       Optional // a snapshot to read; implies ReadOnly
	// NoInlining sends even small writes to Parquet, unless the lake's own options say otherwise.
	NoInlining bool
}

// AttachLake attaches the lake as [LakeName], through the extension. The
// catalog stays usable. Connections that use the lake must be closed before another mode is asked for.
func (c *Catalog) AttachLake(ctx context.Context, mode LakeMode) error {
	mode.ReadOnly = mode.ReadOnly || mode.At.Valid || !c.writable
	if err := c.Location.CheckCommits(); err != nil && !mode.ReadOnly {
		return err
	}
	if c.attached != nil && *c.attached == mode {
		return nil
	}
	options := []string{"CREATE_IF_NOT_EXISTS false"}
	if mode.ReadOnly {
		options = append(options, "READ_ONLY")
	}
	if mode.At.Valid {
		options = append(options, "SNAPSHOT_VERSION "+strconv.FormatInt(mode.At.V, 10))
	}
	if c.Settings.Retired() == Published {
		options = append(options, "DATA_PATH "+engine.Literal(c.Settings.DataPath), "OVERRIDE_DATA_PATH true")
	}
	if mode.NoInlining {
		options = append(options, "DATA_INLINING_ROW_LIMIT 0")
	}
	if err := c.attachLake(ctx, options); err != nil {
		_ = c.attachPlain(ctx) // keeps the catalog usable if it can; the first error is the one to tell
		return err
	}
	c.attached = &mode
	return c.use(ctx)
}

// DetachLake lets go of the extension's view of the lake, and of the options
// that it read on attaching. The catalog stays usable.
func (c *Catalog) DetachLake(ctx context.Context) error {
	if c.attached == nil {
		return nil
	}
	return c.attachPlain(ctx)
}

func (c *Catalog) attachLake(ctx context.Context, options []string) error {
	if err := c.engine.Load(ctx, "ducklake"); err != nil {
		return err
	}
	for _, option := range c.backend.attachOptions() {
		options = append(options, "META_"+option)
	}
	if c.Location.Kind != SQLite {
		options = append(options, "METADATA_SCHEMA "+engine.Literal(c.Location.Schema))
	}
	return c.attach(ctx, "ducklake:"+c.backend.target(), LakeName, options)
}

func (c *Catalog) attachPlain(ctx context.Context) error {
	options := append(c.backend.attachOptions(), c.backend.plainOptions()...)
	if !c.writable {
		options = append(options, "READ_ONLY")
	}
	if err := c.attach(ctx, c.backend.target(), Database, options); err != nil {
		return err
	}
	if err := c.detectOpaque(ctx); err != nil {
		return err
	}
	if c.Location.Kind == Postgres && !c.opaque {
		// USE reads the definitions of at least these, so they need not be read again.
		c.seen, _ = tableNames(ctx, c.conn, c.backend.listTables()) // or else the first transaction has them read
	}
	err := c.use(ctx)
	if engine.Says(err, "No catalog + schema named") {
		return ErrNoLake(c.Location)
	}
	return err
}

func (c *Catalog) ensureWritable(ctx context.Context) error {
	if c.opaque {
		return c.errOpaque()
	}
	if !c.writable {
		return problem.Usage("the lake was opened read-only").Hint("open it with Options.Writable")
	}
	if c.attached != nil && c.attached.ReadOnly {
		return c.attachPlain(ctx)
	}
	return nil
}

func (c *Catalog) use(ctx context.Context) error {
	if c.opaque {
		return nil
	}
	if c.mirror != nil {
		return c.conn.Exec(ctx, "USE "+c.mirror.name+".main")
	}
	return c.conn.Exec(ctx, "USE "+engine.Ident(Database, c.Location.Schema))
}

// detach comes before every attach, since one process cannot attach a DuckDB file twice.
func (c *Catalog) detach(ctx context.Context) error {
	c.attached, c.seen, c.listed = nil, map[string]bool{}, nil
	return c.conn.Exec(ctx, "USE memory; DETACH DATABASE IF EXISTS "+LakeName+"; DETACH DATABASE IF EXISTS "+Database)
}

func attachStatement(target, name string, options []string) string {
	statement := "ATTACH " + engine.Literal(target) + " AS " + name
	if len(options) > 0 {
		statement += " (" + strings.Join(options, ", ") + ")"
	}
	return statement
}

func (c *Catalog) attach(ctx context.Context, target, name string, options []string) error {
	statement := attachStatement(target, name, options)
	err := retry(ctx, lockPatience, isLocked, func() error {
		if err := c.detach(ctx); err != nil {
			return err
		}
		return c.conn.Exec(ctx, statement)
	})
	if err == nil || ctx.Err() != nil {
		return err
	}
	return c.explainAttach(err)
}

func isLocked(err error) bool { return engine.Says(err, "Could not set lock", "database is locked") }

var (
	lockHolder     = regexp.MustCompile(`Conflicting lock is held in (.*?\(PID \d+\)|PID \d+)`)
	postgresReason = regexp.MustCompile(`(?s)Unable to connect to Postgres at ".*?": (?:.*failed: (?:FATAL: +)?)?([^\n]*)`)
)

func (c *Catalog) explainAttach(err error) error {
	if isLocked(err) {
		return c.errLocked(err)
	}
	reason := err.Error()
	if match := postgresReason.FindStringSubmatch(reason); match != nil {
		reason = match[1]
	}
	failure := problem.New("cannot open the catalog %s: %s", c.Location, reason).Because(err)
	switch {
	case c.Location.IsFile():
		return failure.Hint("check the path and its permissions")
	case c.Location.Kind == MySQL && engine.Says(err, "access denied"):
		return failure.Hint("check the user and the password, which may come from MYSQL_PWD")
	case c.Location.Kind == Quack && engine.Says(err, "authentication"):
		return failure.Hint("set %s to the server's token", QuackTokenVariable)
	case c.Location.Kind == Quack && engine.Says(err, "SSL"):
		return failure.Hint("put a TLS proxy in front of the server, or set %s=1 on a network that you trust", quackPlainVariable)
	case engine.Says(err, "password", "authentication", "pg_hba", "role \""):
		return failure.Hint("check the user and the password, which may come from PGPASSWORD or ~/.pgpass")
	case engine.Says(err, "does not exist"):
		return failure.Hint("check the database's name, or create it with createdb")
	}
	return failure.Hint("check that the server is running and that the host and port are right")
}

func (c *Catalog) errLocked(cause error) error {
	holder := "another process"
	if match := lockHolder.FindStringSubmatch(cause.Error()); match != nil {
		holder = match[1]
	} else if found := fileLockHolder(c.Location.Path); found != "" {
		holder = found
	}
	return problem.New("the catalog %s is locked by %s", c.Location, holder).
		Hint("wait for it to finish or close it; a PostgreSQL catalog admits many writers at once").
		Kind(problem.ErrBusy).Because(cause)
}
