package load

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/units"
)

var (
	hiddenName = regexp.MustCompile(`^(\.|~\$|_(started|committed)_\w*\d$|_(SUCCESS|temporary|tmp|metadata|common_metadata)$|__MACOSX$)`)
	// unfinishedName is what programs call a file while they write it, and editors their copy of one.
	unfinishedName = regexp.MustCompile(`(?i)(\.(tmp|temp|part|partial|filepart|crdownload|download|opdownload|incomplete|` +
		`in-?progress|uploading|_copying_|swp|bak)|~|^#.*#)$` +
		`|\.(tmp|temp|partial)\.[a-z]+(\.(gz|zst|bz2|zip))?$|\.inprogress\.`)
	// suffixedName has an ending after that of its format, such as the random one of a download.
	suffixedName = regexp.MustCompile(`(?i)\.(csv|tsv|json|jsonl|ndjson|parquet|xlsx)\.`)
	knownEnding  = regexp.MustCompile(`(?i)\.(csv|tsv|txt|json|jsonl|ndjson|parquet|xlsx|gz|gzip|zst|zstd|bz2|zip)$`)
	tableLog     = regexp.MustCompile(`(^|/)(_delta_log/|\.hoodie/|metadata/[^/]*\.metadata\.json(\.gz)?$)`)
	streamLog    = regexp.MustCompile(`(^|/)_spark_metadata/`)
)

// finished leaves out the half-written files among those that a pattern has matched, unless it spells out their ending.
func (p *Plan) finished(files []string, pattern string) ([]string, error) {
	askedFor := path.Ext(pattern) != "" && !strings.HasSuffix(pattern, "*")
	var kept, left []string
	for _, file := range files {
		name := path.Base(file)
		switch {
		case unfinishedName.MatchString(name) && !unfinishedName.MatchString(path.Base(pattern)):
			left = append(left, file)
		case !askedFor && suffixedName.MatchString(name) && !knownEnding.MatchString(name):
			return nil, problem.New("%s has an ending that is no format's, and may be half-written or a copy", file).
				Hint("name the files to load, or give a pattern that ends as they do, such as '*.csv'")
		default:
			kept = append(kept, file)
		}
	}
	if len(left) > 0 {
		p.note("left out %s named as unfinished or as a copy, such as %s", units.Plural(len(left), "file"), left[0])
	}
	return kept, nil
}

// checkPlainFolder refuses a folder whose log says which of its files count. The others hold deleted or uncommitted rows.
func checkPlainFolder(dir, pattern, relative string) error {
	kind, log := "an Iceberg or Delta table", tableLog.FindStringIndex(relative)
	if log == nil {
		kind, log = "the output of a Spark stream", streamLog.FindStringIndex(relative)
	}
	if log == nil {
		return nil
	}
	folder := relative[:log[0]]
	if folder != "" && !reaches(pattern, folder) {
		return nil
	}
	return problem.New("%s is %s, not just a folder of files", dir+folder, kind).Hint("bring it in with `lakectl migrate`")
}

// reaches reports whether a pattern can match files below a folder.
func reaches(pattern, folder string) bool {
	parts := strings.Split(pattern, "/")
	for n := range parts {
		leadsBelow := n < len(parts)-1 || parts[n] == "**"
		if leadsBelow && storage.Match(strings.Join(parts[:n+1], "/"), folder) {
			return true
		}
	}
	return false
}

// isHidden is true of what jobs and editors leave beside data, such as _SUCCESS and .part-0.crc.
func isHidden(name string) bool {
	return hiddenName.MatchString(name)
}

// hides reports whether a path has a hidden name that no hidden part of the pattern asks for.
func hides(pattern, relative string) bool {
	for name := range strings.SplitSeq(relative, "/") {
		asksFor := func(part string) bool { return isHidden(part) && storage.Match(part, name) }
		if isHidden(name) && !slices.ContainsFunc(strings.Split(pattern, "/"), asksFor) {
			return true
		}
	}
	return false
}
