package config

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/lakectl/lakectl/internal/problem"
)

var (
	reference     = regexp.MustCompile(`\$?\$\{(\w+)\}`)
	inURLPassword = regexp.MustCompile(`://[^/@:]*:$`)
	// filePrefix splits a location into the words that may precede a path, and the rest.
	filePrefix = regexp.MustCompile(`(?is)^((?:ducklake:)?(?:duckdb:|sqlite:)?)(.*)$`)
	notAPath   = regexp.MustCompile(`(?i)^([a-z][a-z0-9+]*://|(postgres|postgresql|mysql|quack|md|motherduck):)`)
)

// expand fills in ${VAR} references and makes paths relative to the file.
func (f *file) expand(s Settings) (Settings, error) {
	for _, field := range []*string{&s.Catalog, &s.MetadataSchema, &s.MemoryLimit, &s.TempDir, &s.Wait, &s.Author} {
		var err error
		if *field, err = f.substitute(*field); err != nil {
			return s, err
		}
	}
	if parts := filePrefix.FindStringSubmatch(s.Catalog); !notAPath.MatchString(parts[2]) {
		s.Catalog = parts[1] + f.resolvePath(parts[2])
	}
	s.TempDir = f.resolvePath(s.TempDir)
	return s, nil
}

func (f *file) substitute(text string) (string, error) {
	var b strings.Builder
	end := 0
	for _, at := range reference.FindAllStringSubmatchIndex(text, -1) {
		b.WriteString(text[end:at[0]])
		end = at[1]
		if strings.HasPrefix(text[at[0]:], "$$") {
			b.WriteString(text[at[0]+1 : end])
			continue
		}
		name := text[at[2]:at[3]]
		value := os.Getenv(name)
		if value == "" {
			return "", problem.Usage("%s refers to ${%s}, which is not set", f.path, name).Hint("export %s and try again", name)
		}
		// A password may hold any character, so it is quoted for the place where it lands.
		switch before := text[:at[0]]; {
		case inURLPassword.MatchString(before) && strings.HasPrefix(text[end:], "@"):
			value = strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
		case strings.HasSuffix(before, "password=") && !strings.Contains(before, "://"):
			value = "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "'"
		}
		b.WriteString(value)
	}
	return b.String() + text[end:], nil
}

func (f *file) resolvePath(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.path), path)
}
