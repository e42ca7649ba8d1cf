package backend

import (
	"os"
	"sync"

	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

// openFiles tracks the database files that this process has attached. File locks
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
	// probes stay open until the last user has gone: closing a descriptor drops all of the process's locks on its file.
	probes map[string]*os.File
}

// Claim keeps the rest of this process from opening a database file until release is called.
func (l Location) Claim() (release func(), err error) { return openFiles.claim(l, true) }

func (r *fileRegistry) kind(path string) (Kind, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if file := r.files[storage.Canonical(path)]; file != nil {
		return file.kind, true
	}
	return "", false
}

func (r *fileRegistry) claim(location Location, writable bool) (release func(), err error) {
	if !location.IsFile() {
		return func() {}, nil
	}
	path := storage.Canonical(location.Path)
	exclusive := writable && location.IsExclusive()
	r.mu.Lock()
	defer r.mu.Unlock()
	file := r.files[path]
	if file == nil {
		file = &openFile{kind: location.kind, exclusive: exclusive, probes: map[string]*os.File{}}
		r.files[path] = file
	} else if exclusive || file.exclusive {
		const message = "the catalog %s is already open in this process, and a DuckDB file admits one writer or only readers"
		return nil, problem.New(message, location).Hint("close the other Lake first").Kind(problem.ErrBusy)
	}
	file.users++
	return sync.OnceFunc(func() { r.release(path) }), nil
}

func (r *fileRegistry) release(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	file := r.files[path]
	file.users--
	if file.users > 0 {
		return
	}
	for _, probe := range file.probes {
		_ = probe.Close() // it was only asked about locks
	}
	delete(r.files, path)
}
