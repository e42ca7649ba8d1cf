package state

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// process identifies a lease's holder well enough to tell, on the same machine, that it has died.
type process struct {
	machine string // equal only where process ids mean the same
	pid     int
	start   string // tells it from a later process with the same id; empty without /proc
}

var thisProcess = sync.OnceValue(func() process {
	// Containers may share a host name and not their process ids. Where a part is missing, the rest must do.
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	start, _ := processStart(os.Getpid())
	return process{machine: host + " " + strings.TrimSpace(string(boot)) + " " + namespace, pid: os.Getpid(), start: start}
})

func (p process) gone() bool {
	if p.machine != thisProcess().machine || p.pid <= 0 {
		return false
	}
	if errors.Is(syscall.Kill(p.pid, 0), syscall.ESRCH) {
		return true
	}
	start, zombie := processStart(p.pid)
	return zombie || start != "" && p.start != "" && start != p.start
}

func processStart(pid int) (start string, zombie bool) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return "", false
	}
	// The fields after the command's name, which may hold spaces, begin with the state.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	const startTime = 19
	if len(fields) <= startTime {
		return "", false
	}
	return fields[startTime], fields[0] == "Z"
}
