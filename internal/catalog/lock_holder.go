package catalog

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// fileLockHolder names the process that has a write lock on a SQLite database,
// which SQLite itself does not tell. It returns "" where there is no /proc.
func fileLockHolder(path string) string {
	locks, err := os.ReadFile("/proc/locks")
	if err != nil {
		return ""
	}
	for _, name := range []string{path + "-shm", path} {
		var stat syscall.Stat_t
		if syscall.Stat(name, &stat) != nil {
			continue
		}
		inode := fmt.Sprintf(":%d", stat.Ino)
		for line := range strings.Lines(string(locks)) {
			// 1: POSIX ADVISORY WRITE 4321 fd:01:1234 120 120
			f := strings.Fields(line)
			if len(f) < 6 || f[3] != "WRITE" || !strings.HasSuffix(f[5], inode) || f[4] == strconv.Itoa(os.Getpid()) {
				continue
			}
			if program, err := os.Readlink("/proc/" + f[4] + "/exe"); err == nil {
				return fmt.Sprintf("%s (PID %s)", program, f[4])
			}
			return "PID " + f[4]
		}
	}
	return ""
}
