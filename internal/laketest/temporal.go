package laketest

import (
	"path/filepath"
	"strconv"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest/tool"
)

// TemporalServer is a development server of one test's own.
type TemporalServer struct {
	Address string

	t      testing.TB
	server *server
	// database outlasts the server's folder.
	database string
}

// Temporal starts a server that has the namespace "default".
func Temporal(t testing.TB) *TemporalServer {
	t.Helper()
	s := &TemporalServer{t: t, database: filepath.Join(t.TempDir(), "temporal.db")}
	s.server = (&service{tool: tool.Temporal, start: s.launch}).get(t)
	s.Address = s.server.address()
	t.Cleanup(s.Kill)
	return s
}

func (s *TemporalServer) launch(process *server) error {
	isolated := []string{"--disable-config-file", "--disable-config-env"}
	ready := func() error {
		return process.run(process.program, append(isolated, "operator", "cluster", "health", "--address", process.address())...)
	}
	return process.launch("KILL", ready, process.program, append(isolated,
		"server", "start-dev", "--headless", "--ip", loopback, "--port", strconv.Itoa(process.port), "--db-filename", s.database,
		"--log-level", "error", "--sqlite-pragma", "synchronous=off",
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false")...)
}

// Kill ends the server with SIGKILL.
func (s *TemporalServer) Kill() { s.server.stop() }

// Restart follows [TemporalServer.Kill], with the same address and database.
func (s *TemporalServer) Restart() {
	s.t.Helper()
	check(s.t, s.server.makeDir())
	check(s.t, s.launch(s.server))
}
