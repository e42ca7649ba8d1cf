package catalog

import (
	"sync"

	"github.com/lakectl/lakectl/internal/storage"
)

// openFiles tracks the catalog files that this process has attached. File locks
// hold only between processes, and two instances writing one DuckDB file corrupt it.
var openFiles = fileRegistry{files: map[string]*openFile{}}

type fileRegistry struct {
	mu    sync.Mutex
	files map[string]*openFile
}

type openFile struct {
	kind      Kind
	users     int
	exclusive bool
}

func (r *fileRegistry) kind(path string) (Kind, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if file := r.files[storage.Canonical(path)]; file != nil {
		return file.kind, true
	}
	return "", false
}

// claim returns a function that ends the claim, or nil if the file is taken.
func (r *fileRegistry) claim(location Location, writable bool) func() {
	path := storage.Canonical(location.Path)
	exclusive := writable && location.Kind == DuckDB
	r.mu.Lock()
	defer r.mu.Unlock()
	file := r.files[path]
	if file == nil {
		file = &openFile{kind: location.Kind, exclusive: exclusive}
		r.files[path] = file
	} else if exclusive || file.exclusive {
		return nil
	}
	file.users++
	return sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if file.users--; file.users == 0 {
			delete(r.files, path)
		}
	})
}
