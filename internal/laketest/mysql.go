package laketest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest/tool"
)

// MySQLPassword is in every location that [MySQL] returns, and must be in no output.
const MySQLPassword = "my-s3cret-pw"

var mysql = service{tool: tool.MySQL, start: startMySQL}

// MySQL returns the location, password included, of a new and empty database.
func MySQL(t testing.TB) string {
	t.Helper()
	server := fmt.Sprintf("mysql:host=%s port=%d user=lake password=%s", loopback, mysql.get(t).port, MySQLPassword)
	name := fmt.Sprintf("test%d", serial.Add(1))
	admin := Plain(t, "mysql_scanner")
	defer admin.Close()
	admin.Exec("ATTACH " + Quote(server) + " AS server; CALL mysql_execute('server', 'CREATE DATABASE " + name + "')")
	return server + " database=" + name
}

func startMySQL(s *server) error {
	setup := "CREATE USER lake IDENTIFIED BY '" + MySQLPassword + "';\nGRANT ALL ON *.* TO lake;\n"
	if err := s.writeFile("setup.sql", []byte(setup)); err != nil {
		return err
	}
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(s.dir, "data"),
		"--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=OFF",
		"--innodb-redo-log-capacity=8M", "--skip-log-bin", "--performance-schema=OFF"}
	if err := s.run(s.program, append(common, "--initialize-insecure", "--init-file="+filepath.Join(s.dir, "setup.sql"))...); err != nil {
		return err
	}
	socket := filepath.Join(s.dir, "mysql.sock")
	ready := func() error { _, err := os.Stat(socket); return err } // it listens by then, and holds a client until it can answer
	return s.launch("KILL", ready, s.program, append(common,
		"--bind-address="+loopback, fmt.Sprint("--port=", s.port), "--socket="+socket, "--mysqlx=OFF", "--default-time-zone=+05:00")...)
}
