package catalog

import (
	"context"

	"github.com/lakectl/lakectl/internal/engine"
)

// Visit attaches, read-only and in an engine of its own, a database that need
// not hold a lake. On the connection that read gets, its tables go by their bare names.
func Visit(ctx context.Context, config engine.Config, location Location, read func(*engine.Conn) error) error {
	if location.IsFile() {
		if err := checkFile(location); err != nil {
			return err
		}
	}
	e, err := engine.Open(config)
	if err != nil {
		return err
	}
	defer e.Close()
	c, err := prepare(ctx, e, location, false)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.attachPlain(ctx); err != nil {
		return err
	}
	return read(c.conn)
}
