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
func (p *Plan) expand(ctx context.Context) ([]*input, error) {
	var files []*input
	seen := map[string]bool{}
	for _, source := range p.request.Sources {
		found, err := p.filesOf(ctx, strings.TrimPrefix(source, "file://"))
		if err != nil {
			return nil, err
		}
		if info, err := os.Stat(source); len(found) == 0 && err == nil && info.IsDir() && p.request.Once && !p.request.needsAllFiles() {
			continue // a night without a drop
		}
		if len(found) == 0 {
			return nil, problem.New("no file matches %s", source).Hint("check the path").Kind(problem.ErrNotFound)
		}
		slices.Sort(found)
		for _, file := range found {
			key := storage.Canonical(file)
			if !seen[key] {
				seen[key] = true
				files = append(files, p.newInput(file))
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
		isFolder = err == nil && info.IsDir()
		if err == nil && !isFolder {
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
		if err != nil {
			return nil, err
		}
		split := strings.LastIndexByte(source[:wild], '/') + 1
		pattern := path.Clean(source[split:])
		found = slices.DeleteFunc(found, func(file string) bool {
			info, err := os.Stat(file)
			return err == nil && info.IsDir() || hides(pattern, lastNames(file, strings.Count(pattern, "/")+1))
		})
		return p.finished(found, pattern)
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
		if err := checkPlainFolder(dir, pattern, relative); err != nil {
			return nil, err
		}
		if storage.Match(pattern, relative) && !hides(pattern, relative) {
			found = append(found, object.Path)
			p.listed[object.Path] = object
		}
	}
	return p.finished(found, pattern)
}

func lastNames(file string, n int) string {
	names := strings.Split(file, "/")
	return strings.Join(names[max(0, len(names)-n):], "/")
}
