package catalog

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/engine"
)

// The options by which expiry and cleanup go, the extension's and lakectl's alike.
const (
	RetentionKey = "expire_older_than"
	GraceKey     = "delete_older_than"
)

// The extension knows nothing of tags, holds or other people's files. While a lake has any, its
// expiry and cleanup are suspended: both options say farOff, and their real values stand under other keys.
const (
	// farOff is a century and a day, which nobody sets by chance.
	farOff     = "36501 days"
	realPrefix = "lakectl_real_"
)

var suspendedKeys = []string{RetentionKey, GraceKey}

// asReal shows suspended options with their real values. A value that another client has set since is the real one.
func asReal(stored []Option) (options []Option, suspended bool) {
	raw := Settings{Options: stored}
	options, suspended = slices.Clone(stored), true
	for _, key := range suspendedKeys {
		value, _ := raw.Option(key)
		realValue, kept := raw.Option(realPrefix + key)
		if !kept || value != farOff {
			suspended = false
			continue
		}
		options = slices.DeleteFunc(options, func(o Option) bool { return o.Key == key && o.Scope == LakeScope })
		if realValue != "" {
			options = append(options, Option{Key: key, Value: realValue})
		}
	}
	return options, suspended
}

// RealRows is a FROM item with the options, which a suspension leaves as it is.
func (Options) RealRows() string {
	return `(SELECT replace(key, ` + engine.Literal(realPrefix) + `, '') AS key, value, scope, scope_id
		FROM ducklake_metadata WHERE value NOT IN ('', ` + engine.Literal(farOff) + `))`
}

// Suspension says whether the extension's expiry and cleanup are suspended, and whether they were until a client set one of the options.
func (o Options) Suspension(ctx context.Context) (whole, begun bool, err error) {
	settings, err := o.tx.readSettings(ctx)
	_, begun = settings.Option(realPrefix + GraceKey)
	return settings.Suspended, begun, err
}

// Suspend keeps the extension's own expiry and cleanup from doing anything, from each client's next attach.
// It leaves a retired catalog as it is.
func (o Options) Suspend(ctx context.Context) error {
	settings, err := o.tx.readSettings(ctx)
	if err != nil || settings.Suspended || settings.Retired() != "" {
		return err
	}
	for _, key := range suspendedKeys {
		value, _ := settings.Option(key)
		if err := o.Set(ctx, Option{Key: realPrefix + key, Value: value}); err != nil {
			return err
		}
		if err := o.Set(ctx, Option{Key: key, Value: farOff}); err != nil {
			return err
		}
	}
	return nil
}

// Resume undoes [Options.Suspend].
func (o Options) Resume(ctx context.Context) error {
	settings, err := o.tx.readSettings(ctx)
	if err != nil || settings.Retired() != "" {
		return err
	}
	for _, key := range suspendedKeys {
		if _, kept := settings.Option(realPrefix + key); !kept {
			continue
		}
		if value, set := settings.Option(key); set {
			err = o.Set(ctx, Option{Key: key, Value: value})
		} else {
			err = o.Unset(ctx, Option{Key: key})
		}
		if err != nil {
			return err
		}
		if err := o.Unset(ctx, Option{Key: realPrefix + key}); err != nil {
			return err
		}
	}
	return nil
}
