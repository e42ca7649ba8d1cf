package backend

import (
	"fmt"
	"os"
	"syscall"

	"github.com/lakectl/lakectl/internal/storage"
)

// lockHolder names the process that has a write lock on a SQLite database, which SQLite itself does not tell. It may return "".
func (r *fileRegistry) lockHolder(path string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	database := r.files[storage.Canonical(path)]
	if database == nil {
		return ""
	}
	// With a write-ahead log the lock is on the first of these, and with a rollback journal on the second.
	for _, name := range []string{path + "-shm", path} {
		file, err := database.probe(name)
		if err != nil {
			continue
		}
		// A read lock on the whole file conflicts with any other process's write lock.
		lock := syscall.Flock_t{Type: syscall.F_RDLCK}
		if syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock) == nil && lock.Type != syscall.F_UNLCK && lock.Pid > 0 {
			return processName(int(lock.Pid))
		}
	}
	return ""
}

// probe opens each file once.
func (f *openFile) probe(name string) (*os.File, error) {
	if file := f.probes[name]; file != nil {
		return file, nil
	}
	file, err := os.Open(name)
	if err == nil {
		f.probes[name] = file
	}
	return file, err
}

func processName(pid int) string {
	if program, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); err == nil {
		return fmt.Sprintf("%s (PID %d)", program, pid)
	}
	return fmt.Sprint("PID ", pid)
}
