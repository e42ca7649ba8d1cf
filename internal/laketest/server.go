package laketest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/laketest/tool"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 90 * time.Second
)

// A service is a kind of server, started by the first test that needs it and shared by the rest of the process.
type service struct {
	tool  tool.Tool
	start func(s *server) error

	once    sync.Once
	server  *server
	missing error
	failure error
}

func (v *service) get(t testing.TB) *server {
	t.Helper()
	NeedsExtensions(t) // DuckDB reaches no server without one
	v.ensure()
	if v.missing != nil {
		Unavailable(t, "%v", v.missing)
	}
	check(t, v.failure)
	return v.server
}

func (v *service) ensure() {
	v.once.Do(func() {
		var program string
		program, v.missing = v.tool.Ensure(context.Background())
		if v.missing != nil {
			return
		}
		// Another process may take a port between its choice and its use.
		for range 2 {
			v.server = &server{program: program, account: v.tool.Credential(), port: FreePort()}
			v.failure = v.server.makeDir()
			if v.failure == nil {
				v.failure = v.start(v.server)
			}
			if v.failure == nil {
				return
			}
			v.server.stop()
		}
	})
}

type server struct {
	program string
	account *syscall.Credential
	dir     string
	port    int
	// litter is what the server leaves outside dir.
	litter []string

	keeper   *exec.Cmd
	lifeline io.Closer
}

var running sync.Map

func stopServers() {
	for s := range running.Range {
		s.(*server).stop()
	}
}

func (s *server) makeDir() (err error) {
	parent := ""
	if s.account != nil {
		parent = "/tmp" // root's own TMPDIR may be closed to others
	}
	if s.dir, err = os.MkdirTemp(parent, "laketest-"); err != nil || s.account == nil {
		return err
	}
	return os.Chown(s.dir, int(s.account.Uid), int(s.account.Gid))
}

func (s *server) address() string { return net.JoinHostPort(loopback, strconv.Itoa(s.port)) }

// sibling is another program of the server's package.
func (s *server) sibling(name string) string {
	program, err := filepath.EvalSymlinks(s.program)
	if err != nil {
		program = s.program
	}
	return filepath.Join(filepath.Dir(program), name)
}

func (s *server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "TMPDIR=" + s.dir, "LC_ALL=C", "TEMPORAL_VERSION_CHECK_DISABLED=1"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.account, Setpgid: true}
	return cmd
}

func (s *server) run(program string, args ...string) error {
	if output, err := s.command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(program), err, output)
	}
	return nil
}

// keeperScript runs a server until its own input ends. Only the test process
// holds that pipe, so the server stops however that process dies.
const keeperScript = `signal=$1 dir=$2; shift 2
"$@" </dev/null >log 2>&1 &
read -r _; kill -s "$signal" $!; wait; cd /; rm -rf "$dir"`

// launch starts the server, to be ended by the named signal, and waits until ready succeeds.
func (s *server) launch(signal string, ready func() error, program string, args ...string) (err error) {
	s.keeper = s.command("/bin/sh", append([]string{"-c", keeperScript, "keeper", signal, s.dir, program}, args...)...)
	if s.lifeline, err = s.keeper.StdinPipe(); err != nil {
		return err
	}
	if err := s.keeper.Start(); err != nil {
		return err
	}
	running.Store(s, true)
	if err := waitUntil(ready); err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
		return fmt.Errorf("%s did not start: %w\n%s", filepath.Base(program), err, log)
	}
	return nil
}

func waitUntil(ready func() error) error {
	for deadline := time.Now().Add(startTimeout); ; time.Sleep(50 * time.Millisecond) {
		if err := ready(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (s *server) stop() {
	if _, started := running.LoadAndDelete(s); started {
		_ = s.lifeline.Close()
		_ = s.keeper.Wait()
	}
	for _, path := range append(s.litter, s.dir) {
		_ = os.RemoveAll(path)
	}
}

// FreePort picks below the range that the system hands to outgoing connections.
func FreePort() int {
	for {
		if port := 12000 + rand.IntN(10000); isFree(port) {
			return port
		}
	}
}

func isFree(port int) bool {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback), Port: port})
	if err != nil {
		return !errors.Is(err, syscall.EADDRINUSE)
	}
	return listener.Close() == nil
}
