package ui

import (
	"context"
	"log/slog"

	"github.com/lakectl/lakectl/internal/secret"
)

// LogJSON makes every note, warning, error and trace one JSON object on
// standard error, with time, level and msg, and turns progress off.
func (c *Console) LogJSON() {
	c.err.width, c.err.colour = 0, false
	c.log = slog.New(slog.NewJSONHandler(c.err, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Value.Kind() == slog.KindTime {
				return slog.Time(attr.Key, attr.Value.Time().UTC())
			}
			return attr
		},
	}))
}

// Event is a record for a JSON log, and nothing otherwise. A quiet console keeps only those of failures.
func (c *Console) Event(failed bool, message string, namesAndValues ...any) {
	if failed {
		c.logged(slog.LevelWarn, message, namesAndValues...)
	} else if !c.Quiet {
		c.logged(slog.LevelInfo, message, namesAndValues...)
	}
}

// logged reports whether the console logs JSON, and so has taken care of the message.
func (c *Console) logged(level slog.Level, message string, namesAndValues ...any) bool {
	if c.log != nil {
		c.log.Log(context.Background(), level, secret.Mask(message), namesAndValues...)
	}
	return c.log != nil
}
