package storage

import "path"

// Folders remembers the [Canonical] form of folders, which takes system calls to find.
type Folders map[string]string

// Canonical spells a file's folder canonically. A symlink in the file's own place is not followed.
func (known Folders) Canonical(file string) string {
	dir, name := path.Split(file)
	if known[dir] == "" {
		known[dir] = Canonical(dir)
	}
	return Join(known[dir], name)
}
