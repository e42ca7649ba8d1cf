package session

import (
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
)

// Options mirrors ducklake.Options, which converts to it.
type Options struct {
	Writable       bool
	WillQuery      bool
	MetadataSchema string
	MemoryLimit    int64
	Threads        int
	TempDir        string
	Wait           *time.Duration
	Trace, Notify  func(string)
}

// Config applies the options to a location as the command line takes it.
func (o Options) Config(location string) (config Config, err error) {
	config.Writable, config.WillQuery = o.Writable, o.WillQuery
	if config.Engine, err = o.Engine(); err != nil {
		return Config{}, err
	}
	config.Location, err = catalog.ParseLocation(location, o.MetadataSchema)
	return config, err
}

// Engine is the part of a [Config] that needs no location.
func (o Options) Engine() (engine.Config, error) {
	if o.MemoryLimit < 0 || o.Threads < 0 {
		return engine.Config{}, problem.Usage("%s and %s cannot be negative", remedy.MemoryLimit, remedy.Threads).
			Hint("leave them out for DuckDB's defaults")
	}
	config := engine.Config{MemoryLimit: o.MemoryLimit, Threads: o.Threads, TempDir: o.TempDir, Trace: o.Trace, Notify: o.Notify}
	if o.Wait != nil {
		config.LockWait = &engine.LockWait{Limit: max(*o.Wait, 0)}
	}
	return config, nil
}
