package units

import (
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/lakectl/lakectl/internal/problem"
)

// ParseSize reads a number of bytes: 4096, 512MB or "1 GiB". As in DuckDB, MB
// is a million bytes and MiB is 2^20.
func ParseSize(text string) (int64, error) {
	spelling := strings.ToLower(strings.TrimSpace(text))
	spelling = strings.TrimSuffix(strings.TrimSuffix(spelling, "bytes"), "byte")
	size, err := humanize.ParseBytes(spelling)
	// The library drops commas, which would read 1,5GB as 15 GB.
	if err != nil || size > math.MaxInt64 || strings.Contains(text, ",") {
		return 0, problem.Usage("%q is not a size", text).Hint("write it as 512MB or '1 GiB'")
	}
	return int64(size), nil
}
