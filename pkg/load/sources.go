package load

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

const (
	standardInput = "-"
	wildcards     = "*?["
)

func isWeb(source string) bool {
	lower := strings.ToLower(source)
	return strings.HasPrefix(lower, "http://") || strings.HasPrefix(lower, "https://")
}

// expand returns the files that the sources name, each once.
func (p *Plan) expand(ctx context.Context) ([]string, error) {
	var files []string
	seen := map[string]bool{}
	for _, source := range p.request.Sources {
		found, err := p.filesOf(ctx, strings.TrimPrefix(source, "file://"))
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, problem.New("no file matches %s", source).Hint("check the path").Kind(problem.ErrNotFound)
		}
		slices.Sort(found)
		for _, file := range found {
			if key := storage.Canonical(file); !seen[key] {
				seen[key], files = true, append(files, file)
			}
		}
	}
	return files, nil
}

func (p *Plan) filesOf(ctx context.Context, source string) ([]string, error) {
	if source == standardInput || isWeb(source) {
		return []string{source}, nil
	}
	isFolder := strings.HasSuffix(source, "/")
	if storage.IsLocal(source) {
		info, err := os.Stat(source)
		if isFolder = err == nil && info.IsDir(); err == nil && !isFolder {
			return []string{source}, nil
		}
	}
	wild := strings.IndexAny(source, wildcards)
	switch {
	case isFolder:
		return p.below(ctx, strings.TrimSuffix(source, "/")+"/", "**")
	case wild < 0:
		return []string{source}, nil
	case storage.IsLocal(source) && !strings.Contains(source, "**"): // spares walking the whole folder
		found, err := filepath.Glob(source)
		return slices.DeleteFunc(found, func(file string) bool {
			info, err := os.Stat(file)
			return err == nil && info.IsDir() || isHidden(path.Base(file)) && !isHidden(path.Base(source))
		}), err
	}
	split := strings.LastIndexByte(source[:wild], '/') + 1
	return p.below(ctx, source[:split], source[split:])
}

// below lists the files under dir whose relative paths match a pattern.
func (p *Plan) below(ctx context.Context, dir, pattern string) ([]string, error) {
	if dir == "" {
		dir = "./"
	}
	var found []string
	for object, err := range p.session.Storage.List(ctx, dir) {
		if err != nil {
			return nil, err
		}
		relative := strings.TrimPrefix(object.Path, dir)
		// Such a folder also holds the files of rows that were deleted.
		if strings.HasPrefix(relative, "_delta_log/") || strings.HasPrefix(relative, "metadata/") && strings.HasSuffix(relative, ".metadata.json") {
			return nil, problem.New("%s is an Iceberg or Delta table, not just a folder of files", dir).Hint("bring it in with `lakectl migrate`")
		}
		if storage.Match(pattern, relative) && !hides(pattern, relative) {
			found = append(found, object.Path)
		}
	}
	return found, nil
}

// isHidden is true of what jobs and editors leave beside data, such as _SUCCESS and .part-0.crc.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || name == "_SUCCESS" || name == "_temporary" || name == "_metadata" || name == "_common_metadata"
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
