package ducklake

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/units"
)

// settingKey is an option that the extension knows.
type settingKey struct {
	name, fallback, description string
	// store checks a value and spells it as the extension does. It is nil for an option that cannot be changed.
	store func(string) (string, error)
	// lakeWide options are accepted by the extension on a table or schema, and then ignored.
	lakeWide bool
}

var settingKeys = []settingKey{
	{"auto_compact", "true", "Whether maintenance covers a table that it is not told to", storeBool, false},
	{"created_by", "", "What created the lake", nil, true},
	{"data_inlining_row_limit", "10", "Writes of up to this many rows stay in the catalog", storeCount(0, 1<<31), false},
	{"data_path", "", "Where the lake's files are", nil, true},
	{"delete_older_than", units.FormatDuration(catalog.DefaultGrace), "How long an unused file waits for cleanup", storeDuration, true},
	{"encrypted", "false", "Whether Parquet files are encrypted", nil, true},
	{"expire_older_than", "", "How long history is kept; for ever if unset", storeDuration, true},
	{"hive_file_pattern", "true", "Whether each partition gets a key=value folder", storeBool, false},
	{"parquet_compression", "snappy", "The codec of new files", storeCodec, false},
	{"parquet_compression_level", "3", "The level of zstd", storeCount(0, 22), false},
	{"parquet_row_group_size", "122880", "Rows in a row group", storeCount(1, 1<<40), false},
	{"parquet_row_group_size_bytes", "", "Bytes in a row group", storeSize, false},
	{"parquet_version", "V1", "The Parquet format of new files, 1 or 2", storeParquetVersion, false},
	{"per_thread_output", "false", "Whether each thread of an insert writes its own file", storeBool, false},
	{"require_commit_message", "false", "Whether every commit needs a message", storeBool, true},
	{"rewrite_delete_threshold", fmt.Sprint(catalog.DefaultDeleteThreshold), "The deleted share at which a file is rewritten", storeShare, false},
	{"sort_on_insert", "true", "Whether inserts follow the table's sort order", storeBool, false},
	{"target_file_size", strconv.Itoa(catalog.DefaultTargetSize), "The bytes that inserts and compaction aim for in a file", storeSize, false},
	{"version", "", "The lake's format", nil, true},
	{"write_deletion_vectors", "false", "Experimental: loses the history of deletes", storeBool, false},
}

func findSettingKey(name string) (settingKey, error) {
	names := make([]string, len(settingKeys))
	for i, key := range settingKeys {
		if names[i] = key.name; strings.EqualFold(key.name, name) {
			return key, nil
		}
	}
	return settingKey{}, problem.Usage("there is no option %q", name).Hint("`lakectl options` lists them").Suggest(name, names)
}

func errValue(text, want string) error {
	return problem.Usage("%q is not a value of this option", text).Hint("give %s", want)
}

func storeBool(text string) (string, error) {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return "", errValue(text, "true or false")
	}
	return strconv.FormatBool(value), nil
}

func storeCount(least, most int64) func(string) (string, error) {
	return func(text string) (string, error) {
		n, err := strconv.ParseInt(text, 10, 64)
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
	if err == nil && size == 0 {
		err = errValue(text, "a size above zero, such as 512MB")
	}
	return strconv.FormatInt(size, 10), err
}

func storeShare(text string) (string, error) {
	if share, err := strconv.ParseFloat(text, 64); err == nil && share >= 0 && share <= 1 {
		return strconv.FormatFloat(share, 'f', -1, 64), nil
	}
	return "", errValue(text, "a number from 0 to 1")
}

func storeCodec(text string) (string, error) {
	codecs := []string{"uncompressed", "snappy", "gzip", "zstd", "brotli", "lz4", "lz4_raw"}
	if codec := strings.ToLower(text); slices.Contains(codecs, codec) {
		return codec, nil
	}
	return "", errValue(text, "one of "+strings.Join(codecs, ", "))
}

func storeParquetVersion(text string) (string, error) {
	if version := strings.TrimPrefix(strings.ToUpper(text), "V"); version == "1" || version == "2" {
		return "V" + version, nil
	}
	return "", errValue(text, "1 or 2")
}
