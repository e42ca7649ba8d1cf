package backend

import (
	"context"

	"github.com/lakectl/lakectl/internal/engine"
)

// Visit attaches, read-only and in an engine of its own, a database that need
// not hold a lake. On the connection that read gets, its tables go by their bare names.
func Visit(ctx context.Context, config engine.Config, location Location, read func(*engine.Conn) error) error {
	e, err := engine.Open(config)
	if err != nil {
		return err
	}
	defer e.Close()
	db, err := Open(ctx, e, Config{Location: location})
	if err != nil {
		return err
	}
	defer db.Close()
	return read(db.conn)
}
