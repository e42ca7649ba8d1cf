package catalog

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/units"
)

// OptionKey is an option that the extension knows.
type OptionKey struct {
	Name, Default, Description string
	// LakeWide options are accepted by the extension on a table or schema, and then ignored.
	LakeWide bool
	// store checks a value and spells it as the extension does. It is nil for an option that cannot be changed.
	store func(string) (string, error)
}

// The options that [Policy] reads, besides [RetentionKey] and [GraceKey].
const (
	autoCompactKey      = "auto_compact"
	inliningLimitKey    = "data_inlining_row_limit"
	hiveFoldersKey      = "hive_file_pattern"
	compressionKey      = "parquet_compression"
	compressionLevelKey = "parquet_compression_level"
	rowGroupSizeKey     = "parquet_row_group_size"
	rowGroupBytesKey    = "parquet_row_group_size_bytes"
	parquetVersionKey   = "parquet_version"
	requireMessageKey   = "require_commit_message"
	deleteThresholdKey  = "rewrite_delete_threshold"
	skipStatsKey        = "skip_stats_columns"
	targetSizeKey       = "target_file_size"
)

const deletionVectorsKey = "write_deletion_vectors"

var optionKeys = []OptionKey{
	{autoCompactKey, "true", "Whether maintenance covers a table that it is not told to", false, storeBool},
	{"created_by", "", "What created the lake", true, nil},
	{inliningLimitKey, "10", "Writes of up to this many rows stay in the catalog", false, storeCount(0, 1<<31)},
	{dataPathKey, "", "Where the lake's files are", true, nil},
	{GraceKey, units.FormatDuration(DefaultGrace), "How long an unused file waits for cleanup", true, storeDuration},
	{"encrypted", "false", "Whether Parquet files are encrypted", true, nil},
	{RetentionKey, "", "How long history is kept; for ever if unset", true, storeDuration},
	{hiveFoldersKey, "true", "Whether each partition gets a key=value folder", false, storeBool},
	{compressionKey, "snappy", "The codec of new files", false, storeCodec},
	{compressionLevelKey, "3", "The level of zstd", false, storeCount(0, 22)},
	{rowGroupSizeKey, "122880", "Rows in a row group", false, storeCount(1, 1<<40)},
	{rowGroupBytesKey, "", "Bytes in a row group", false, storeSize},
	{parquetVersionKey, "V1", "The Parquet format of new files, 1 or 2", false, storeParquetVersion},
	{"per_thread_output", "false", "Whether each thread of an insert writes its own file", false, storeBool},
	{requireMessageKey, "false", "Whether every commit needs a message", true, storeBool},
	{deleteThresholdKey, fmt.Sprint(DefaultDeleteThreshold), "The deleted share at which a file is rewritten", false, storeShare},
	{skipStatsKey, "", "A table's columns whose files get no least and greatest value", false, storeText},
	{"sort_on_insert", "true", "Whether inserts follow the table's sort order", false, storeBool},
	{targetSizeKey, strconv.Itoa(DefaultTargetSize), "The bytes that inserts and compaction aim for in a file", false, storeSize},
	{"version", "", "The lake's format", true, nil},
	{deletionVectorsKey, "false", "Experimental: in format 1.0, loses the history of deletes", false, storeBool},
}

// OptionKeys lists all options, by name.
func OptionKeys() []OptionKey { return slices.Clone(optionKeys) }

// FindOptionKey returns the option of a name, in any case.
func FindOptionKey(name string) (OptionKey, error) {
	names := make([]string, len(optionKeys))
	for i, key := range optionKeys {
		names[i] = key.Name
		if strings.EqualFold(key.Name, name) {
			return key, nil
		}
	}
	return OptionKey{}, problem.Usage("there is no option %q", name).Hint("`lakectl options` lists them").Suggest(name, names)
}

// IsFixed reports whether the option keeps the value that it got when the lake was created.
func (k OptionKey) IsFixed() bool { return k.store == nil }

// CanBeSuspended reports whether its real value may stand elsewhere; see [Options.Suspend].
func (k OptionKey) CanBeSuspended() bool { return k.Name == RetentionKey || k.Name == GraceKey }

// OfColumns reports whether its value is the ids of some of a table's columns; see [ParseColumnIDs].
func (k OptionKey) OfColumns() bool { return k.Name == skipStatsKey }

// Stored checks a user's value for an option that is not fixed, and spells it as the extension and [Policy] read it.
func (k OptionKey) Stored(text string) (string, error) { return k.store(strings.TrimSpace(text)) }

// Warning is the harm that a stored value can do in a lake of a format, or "".
func (k OptionKey) Warning(stored string, format Format) string {
	if k.Name == deletionVectorsKey && stored == "true" && !format.DatesDeletionVectors() {
		return "with deletion vectors, a second DELETE on a file changes what earlier snapshots show"
	}
	return ""
}

// parseCount and parseShare read a stored value.
func parseCount(text string) (int64, error)   { return strconv.ParseInt(text, 10, 64) }
func parseShare(text string) (float64, error) { return strconv.ParseFloat(text, 64) }

func errValue(text, want string) error {
	return problem.Usage("%q is not a value of this option", text).Hint("give %s", want)
}

func storeText(text string) (string, error) { return text, nil }

func storeBool(text string) (string, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return "", errValue(text, "true or false")
	}
	return strconv.FormatBool(value), nil
}

func storeCount(least, most int64) func(string) (string, error) {
	return func(text string) (string, error) {
		n, err := parseCount(text)
		if err != nil || n < least || n > most {
			return "", errValue(text, fmt.Sprintf("a whole number from %d to %d", least, most))
		}
		return strconv.FormatInt(n, 10), nil
	}
}

func storeDuration(text string) (string, error) {
	d, err := units.ParseDuration(text)
	return units.FormatDuration(d), err
}

func storeSize(text string) (string, error) {
	size, err := units.ParseSize(text)
	if err != nil {
		return "", err
	}
	if size == 0 {
		return "", errValue(text, "a size above zero, such as 512MB")
	}
	return strconv.FormatInt(size, 10), nil
}

func storeShare(text string) (string, error) {
	share, err := parseShare(text)
	if err == nil && share >= 0 && share <= 1 {
		return strconv.FormatFloat(share, 'f', -1, 64), nil
	}
	return "", errValue(text, "a number from 0 to 1")
}

func storeCodec(text string) (string, error) {
	codecs := []string{"uncompressed", "snappy", "gzip", "zstd", "brotli", "lz4", "lz4_raw"}
	codec := strings.ToLower(text)
	if slices.Contains(codecs, codec) {
		return codec, nil
	}
	return "", errValue(text, "one of "+strings.Join(codecs, ", "))
}

func storeParquetVersion(text string) (string, error) {
	version := strings.TrimPrefix(strings.ToUpper(text), "V")
	if version == "1" || version == "2" {
		return "V" + version, nil
	}
	return "", errValue(text, "1 or 2")
}
