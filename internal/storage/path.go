package storage

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

var schemePattern = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://`)

var schemeAliases = map[string]string{"s3a": "s3", "s3n": "s3", "gcs": "gs", "azure": "az"}

// splitScheme returns a path's canonical scheme, "" on disk, and what follows it.
func splitScheme(p string) (scheme, rest string) {
	// Hadoop writes file:/a, everyone else file:///a.
	if len(p) > 5 && strings.EqualFold(p[:6], "file:/") {
		rest = p[5:]
		if after, ok := strings.CutPrefix(rest, "//localhost/"); ok {
			return "", "/" + after
		}
		return "", strings.TrimPrefix(rest, "//")
	}
	if !strings.Contains(p, "://") {
		return "", p
	}
	prefix := schemePattern.FindString(p)
	scheme = strings.ToLower(strings.TrimSuffix(prefix, "://"))
	if alias, ok := schemeAliases[scheme]; ok {
		scheme = alias
	}
	return scheme, p[len(prefix):]
}

func localPath(p string) string {
	_, rest := splitScheme(p)
	return rest
}

// Scheme is a path's scheme in its one spelling, or "" on disk.
func Scheme(p string) string {
	scheme, _ := splitScheme(p)
	return scheme
}

// IsLocal reports whether a path names a file on disk.
func IsLocal(p string) bool {
	scheme, _ := splitScheme(p)
	return scheme == ""
}

// Join puts name below dir, and changes the spelling of neither.
func Join(dir, name string) string {
	if dir == "" || strings.HasSuffix(dir, "/") {
		return dir + name
	}
	return dir + "/" + name
}

// Parent returns the folder that holds p, with a trailing slash, or "" above
// the root, a bucket or the first element of a relative path.
func Parent(p string) string {
	_, rest := splitScheme(p)
	slash := strings.LastIndex(strings.TrimRight(rest, "/"), "/")
	if slash < 0 {
		return ""
	}
	return p[:len(p)-len(rest)+slash+1]
}

// Absolute makes a local path plain and absolute, expanding ~ and keeping a
// trailing slash. A remote path is returned as it is.
func Absolute(p string) (string, error) {
	scheme, rest := splitScheme(p)
	if scheme != "" {
		return p, nil
	}
	if rest == "~" || strings.HasPrefix(rest, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		rest = home + rest[1:]
	}
	abs, err := filepath.Abs(resolveDotDot(rest))
	if err != nil {
		return "", err
	}
	if strings.HasSuffix(rest, "/") {
		abs = Join(abs, "")
	}
	return abs, nil
}

// IsRelative reports whether what p names depends on the working directory.
func IsRelative(p string) bool {
	return IsLocal(p) && !filepath.IsAbs(p) && !strings.HasPrefix(p, "file:") && !strings.Contains(p, ":/")
}

// resolveDotDot resolves p up to its last "..", which the system applies after
// following symlinks and so cannot be folded as text.
func resolveDotDot(p string) string {
	last := strings.LastIndex("/"+p+"/", "/../")
	if last < 0 {
		return p
	}
	head, tail := p[:last+2], p[last+2:]
	if !filepath.IsAbs(head) {
		cwd, err := os.Getwd()
		if err != nil {
			return p
		}
		head = cwd + "/" + head
	}
	resolved, err := filepath.EvalSymlinks(head)
	if err != nil {
		return p
	}
	return resolved + tail
}

// Canonical returns the one spelling by which paths are compared: absolute,
// without a trailing slash, with symlinks resolved as far as the path exists
// and with ./, // and scheme aliases folded.
func Canonical(p string) string {
	scheme, rest := splitScheme(p)
	if scheme != "" {
		host, key, _ := strings.Cut(rest, "/")
		return scheme + "://" + host + strings.TrimSuffix(path.Clean("/"+key), "/")
	}
	abs, err := Absolute(p)
	if err != nil {
		return filepath.Clean(rest)
	}
	abs = filepath.Clean(abs)
	for existing := abs; ; existing = filepath.Dir(existing) {
		if resolved, err := filepath.EvalSymlinks(existing); err == nil {
			return filepath.Join(resolved, abs[len(existing):])
		}
		if existing == filepath.Dir(existing) {
			return abs
		}
	}
}

// Within reports whether p is dir or lies below it. Both must be canonical.
func Within(dir, p string) bool {
	return dir != "" && (p == dir || strings.HasPrefix(p, Join(dir, "")))
}

// redact drops the parts of a web address that may hold a secret.
func redact(p string) string {
	scheme, rest := splitScheme(p)
	if scheme != "http" && scheme != "https" {
		return p
	}
	rest, _, _ = strings.Cut(rest, "?")
	host, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + rest[strings.LastIndex(host, "@")+1:]
}

// Listable reports whether a path is on a disk or in an object store, and not merely on a web server or out of reach.
func Listable(p string) bool {
	scheme, _ := splitScheme(p)
	return scheme == "" || scheme == "s3" || scheme == "gs" || scheme == "az"
}
