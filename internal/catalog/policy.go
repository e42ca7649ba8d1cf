package catalog

import (
	"context"
	"time"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/units"
)

// What the extension does where a lake's options are silent.
const (
	DefaultTargetSize      = 1 << 29
	DefaultDeleteThreshold = 0.95
	DefaultGrace           = 48 * time.Hour
)

// Overrides are a caller's choices for one run. What is unset comes from the lake's options.
type Overrides struct {
	Retention, Grace *time.Duration
	TargetSize       int64
	DeleteThreshold  *float64
}

// Policy is the one reader of the lake's options. A value comes from the caller's
// overrides, or else from the table, its schema or the lake, or else it is the default.
type Policy struct {
	settings  Settings
	overrides Overrides
}

// Policy returns what the options say.
func (s Settings) Policy() Policy { return Policy{settings: s} }

// With returns the policy under a caller's overrides.
func (p Policy) With(overrides Overrides) Policy {
	p.overrides = overrides
	return p
}

// Retention is how far back one must be able to travel.
type Retention struct {
	// Lake is nil if neither the caller nor the lake as a whole asks for one.
	Lake *time.Duration
	// Longest takes in those of schemas and tables too, which the extension accepts and ignores.
	// Snapshots span the whole lake, so it holds for all of it.
	Longest *time.Duration
	// LongestBy is the option behind Longest, unless that is Lake.
	LongestBy *Option
}

// HasRetention reports whether the caller or the lake as a whole asks for one.
func (p Policy) HasRetention() bool {
	text, _ := p.settings.Option(RetentionKey)
	return p.overrides.Retention != nil || text != ""
}

// Retention reads expire_older_than.
func (p Policy) Retention() (Retention, error) {
	if p.overrides.Retention != nil {
		return Retention{Lake: p.overrides.Retention, Longest: p.overrides.Retention}, nil
	}
	text, _ := p.settings.Option(RetentionKey)
	lake, err := parseDuration(RetentionKey, text)
	if err != nil {
		return Retention{}, err
	}
	retention := Retention{Lake: lake, Longest: lake}
	for _, option := range p.settings.Options {
		if option.Key != RetentionKey {
			continue
		}
		scoped, err := parseDuration(RetentionKey, option.Value)
		if err != nil {
			return Retention{}, err
		}
		if scoped != nil && (retention.Longest == nil || *scoped > *retention.Longest) {
			retention.Longest = scoped
			retention.LongestBy = &option
		}
	}
	return retention, nil
}

// Grace is how long a file that nothing needs waits before it is deleted.
func (p Policy) Grace() (time.Duration, error) {
	if p.overrides.Grace != nil {
		return *p.overrides.Grace, nil
	}
	text, _ := p.settings.Option(GraceKey)
	stored, err := parseDuration(GraceKey, text)
	if stored == nil {
		return DefaultGrace, err
	}
	return *stored, nil
}

// CheckPolicy refuses to go on if the retention or the grace period is no longer the one that was planned with.
func (l Lake) CheckPolicy(ctx context.Context, planned Policy) error {
	now, err := l.tx.readSettings(ctx)
	if err != nil || now.Policy().With(planned.overrides).periods() == planned.periods() {
		return err
	}
	return problem.New("the lake's %s or %s has changed since the plan was made, so nothing was done", RetentionKey, GraceKey).
		Hint("plan again").Kind(problem.ErrConflict)
}

// periods has the longest retention and the grace period. One that is absent or unusable is -1.
func (p Policy) periods() [2]time.Duration {
	periods := [2]time.Duration{-1, -1}
	if retention, err := p.Retention(); err == nil && retention.Longest != nil {
		periods[0] = *retention.Longest
	}
	if grace, err := p.Grace(); err == nil {
		periods[1] = grace
	}
	return periods
}

// RequiresMessage reports whether the extension refuses a commit without one.
func (p Policy) RequiresMessage() bool {
	required, _ := p.settings.Option(requireMessageKey)
	return required == "true"
}

// AutoCompacts reports whether maintenance covers a table that it is not told to.
func (p Policy) AutoCompacts(table Table) bool {
	automatic, set := p.settings.TableOption(autoCompactKey, table)
	return !set || automatic == "true"
}

// CompactionPolicy says which of a table's files are rewritten.
type CompactionPolicy struct {
	// TargetSize is the size in bytes to merge up to.
	TargetSize int64
	// DeleteThreshold is the deleted share at which a file is rewritten.
	DeleteThreshold float64
}

// Compaction returns a table's policy.
func (p Policy) Compaction(table Table) (policy CompactionPolicy, err error) {
	policy = CompactionPolicy{TargetSize: DefaultTargetSize, DeleteThreshold: DefaultDeleteThreshold}
	switch text, set := p.settings.TableOption(targetSizeKey, table); {
	case p.overrides.TargetSize != 0:
		policy.TargetSize = p.overrides.TargetSize
	case set:
		if policy.TargetSize, err = parseCount(text); err != nil {
			return policy, errStoredOption(targetSizeKey, text).Because(err)
		}
	}
	switch text, set := p.settings.TableOption(deleteThresholdKey, table); {
	case p.overrides.DeleteThreshold != nil:
		policy.DeleteThreshold = *p.overrides.DeleteThreshold
	case set:
		if policy.DeleteThreshold, err = parseShare(text); err != nil {
			return policy, errStoredOption(deleteThresholdKey, text).Because(err)
		}
	}
	return policy, nil
}

// CompactionOrDefault is for reports, which a table's unusable option must not keep from view.
func (p Policy) CompactionOrDefault(table Table) CompactionPolicy {
	policy, err := p.Compaction(table)
	if err != nil {
		return CompactionPolicy{TargetSize: DefaultTargetSize, DeleteThreshold: DefaultDeleteThreshold}
	}
	return policy
}

// WritePolicy says how a table's new rows and files are stored.
type WritePolicy struct {
	Encrypted bool
	// HiveFolders gives each partition a key=value folder.
	HiveFolders bool
	// InliningIsSet means that an option decides how many rows are inlined, which no setting overrides.
	// AlwaysInlines means that it is not zero.
	InliningIsSet, AlwaysInlines bool
	Parquet                      ParquetOptions

	Format Format
}

// ParquetOptions are as they are stored, for DuckDB to judge. Those that are not set are "".
type ParquetOptions struct {
	Compression, CompressionLevel, Version, RowGroupSize, RowGroupBytes string
}

// Writing returns a table's policy.
func (p Policy) Writing(table Table) WritePolicy {
	option := func(key string) string {
		value, _ := p.settings.TableOption(key, table)
		return value
	}
	hive, hiveIsSet := p.settings.TableOption(hiveFoldersKey, table)
	inliningLimit, inliningIsSet := p.settings.TableOption(inliningLimitKey, table)
	return WritePolicy{
		Encrypted: p.settings.Encrypted,
		// Folder names would give away the values of an encrypted lake.
		HiveFolders:   hive == "true" || (!hiveIsSet && !p.settings.Encrypted),
		InliningIsSet: inliningIsSet,
		Format:        p.settings.Format(),
		AlwaysInlines: inliningIsSet && inliningLimit != "0",
		Parquet: ParquetOptions{
			Compression:      option(compressionKey),
			CompressionLevel: option(compressionLevelKey),
			Version:          option(parquetVersionKey),
			RowGroupSize:     option(rowGroupSizeKey),
			RowGroupBytes:    option(rowGroupBytesKey),
		},
	}
}

// parseDuration reads an option, which the empty text unsets.
func parseDuration(key, text string) (*time.Duration, error) {
	if text == "" {
		return nil, nil
	}
	d, err := units.ParseDuration(text)
	if err != nil {
		return nil, errStoredOption(key, text) // the cause is of the kind "wrong usage", and this is not
	}
	return &d, nil
}

func errStoredOption(key, text string) *problem.Error {
	return problem.New("the lake's option %s has the unusable value %q", key, text).
		Hint("correct it with `lakectl options set %s VALUE`", key)
}
