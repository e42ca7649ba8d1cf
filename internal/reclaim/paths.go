package reclaim

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/lakectl/lakectl/internal/storage"
)

// canonicalizer is storage.Canonical for many files in few folders.
type canonicalizer map[string]string

// entry is where a file's own directory entry is: its folder is resolved, and a symlink in its place is not.
func (dirs canonicalizer) entry(path string) string {
	slash := strings.LastIndexByte(path, '/')
	dir, name := path[:slash+1], path[slash+1:]
	if dir == "" || name == "" || name == "." || name == ".." {
		return storage.Canonical(path)
	}
	resolved, ok := dirs[dir]
	if !ok {
		resolved = dir
		// A .. after a symlink leads to the parent of its target, which no tidying of the text can know.
		if storage.IsLocal(dir) && strings.Contains(dir, "..") {
			if followed, err := filepath.EvalSymlinks(dir); err == nil {
				resolved = followed
			}
		}
		resolved = strings.TrimSuffix(storage.Canonical(resolved), "/") + "/"
		dirs[dir] = resolved
	}
	return resolved + name
}

// linkChain returns the entries that reading a symlink passes through after its own, or nothing for any other file.
func (dirs canonicalizer) linkChain(entry string) []string {
	const mostLinks = 40
	var chain []string
	for storage.IsLocal(entry) && len(chain) < mostLinks {
		target, err := os.Readlink(entry)
		if err != nil {
			break
		}
		if !strings.HasPrefix(target, "/") {
			target = storage.Parent(entry) + target
		}
		entry = dirs.entry(target)
		chain = append(chain, entry)
	}
	return chain
}
