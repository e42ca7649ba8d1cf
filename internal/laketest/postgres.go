package laketest

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest/tool"
)

// PostgresPassword is in every location that [Postgres] returns, and must be in no output.
const PostgresPassword = "pg-s3cret-pw"

var (
	postgres = service{tool: tool.Postgres, start: func(s *server) error { return startPostgres(s) }}
	serial   atomic.Int64
)

// Postgres returns the URL, password included, of a new and empty database. Its user is a superuser.
func Postgres(t testing.TB) string {
	t.Helper()
	return newDatabase(t, postgres.get(t))
}

func newDatabase(t testing.TB, s *server) string {
	t.Helper()
	name := fmt.Sprintf("test%d", serial.Add(1))
	check(t, psql(s, postgresURL(s, "postgres"), "CREATE DATABASE "+name+" TEMPLATE template0"))
	return postgresURL(s, name)
}

// PostgresExec runs SQL in the database at url, with PostgreSQL's own client.
func PostgresExec(t testing.TB, url, sql string) {
	t.Helper()
	check(t, psql(postgres.get(t), url, sql))
}

func postgresURL(s *server, database string) string {
	return fmt.Sprintf("postgres://lake:%s@%s/%s", PostgresPassword, s.address(), database)
}

func psql(s *server, url, sql string) error {
	return s.run(s.sibling("psql"), "--no-psqlrc", "--dbname", url, "--command", sql)
}

func startPostgres(s *server, settings ...string) error {
	if err := s.writeFile("password", []byte(PostgresPassword)); err != nil {
		return err
	}
	err := s.run(s.program, "--pgdata=data", "--username=lake", "--pwfile=password",
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	if err != nil {
		return err
	}
	return launchPostgres(s, settings...)
}

func launchPostgres(s *server, settings ...string) error {
	args := []string{"-D", "data", "-h", loopback, "-p", strconv.Itoa(s.port), "-k", ""}
	settings = append(settings, "fsync=off", "synchronous_commit=off", "full_page_writes=off", "max_connections=400", "jit=off")
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	ready := func() error { return psql(s, postgresURL(s, "postgres"), "SELECT 1") }
	return s.launch("QUIT", ready, s.sibling("postgres"), args...)
}

// OwnPostgres is [Postgres] on a server that the test may stop and start again.
func OwnPostgres(t testing.TB) (url string, stop, start func()) {
	t.Helper()
	s := (&service{tool: tool.Postgres, start: func(s *server) error { return startPostgres(s) }}).get(t)
	t.Cleanup(s.stop)
	stop = func() { check(t, s.run(s.sibling("pg_ctl"), "stop", "--pgdata=data", "--mode=immediate")) }
	start = func() {
		// Left to itself, the first keeper would signal a process id that is no longer the server's.
		check(t, s.keeper.Process.Kill())
		_ = s.keeper.Wait() // It was killed.
		check(t, launchPostgres(s))
	}
	return newDatabase(t, s), stop, start
}

var secondPostgres = service{tool: tool.Postgres, start: func(s *server) error { return startPostgres(s) }}

// PostgresRestored dumps the database at url, restores it under its name on a second server, and returns its URL there.
func PostgresRestored(t testing.TB, url string) string {
	t.Helper()
	s := secondPostgres.get(t)
	name := url[strings.LastIndexByte(url, '/')+1:]
	check(t, s.run(s.sibling("pg_dump"), "--create", "--no-acl", "--file", name+".sql", url))
	check(t, s.run(s.sibling("psql"), "--no-psqlrc", "--set", "ON_ERROR_STOP=1", "--file", name+".sql", postgresURL(s, "postgres")))
	return postgresURL(s, name)
}
