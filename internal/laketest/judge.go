package laketest

import (
	"errors"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"testing"
)

// judgeVariable is set where the tests link a DuckDB that has no extensions. It names scripts/tools, built with a DuckDB
// that has them. That program then is [Stock], and so makes the lakes and judges them.
const judgeVariable = "LAKETEST_JUDGE"

func lacksExtensions() bool { return os.Getenv(judgeVariable) != "" }

// NeedsExtensions skips a test in which the linked DuckDB would load an extension, if it has none.
func NeedsExtensions(t testing.TB) {
	t.Helper()
	if lacksExtensions() {
		t.Skip("the linked DuckDB has no extensions")
	}
}

// ServeJudge is a plain DuckDB for the test that started this process, until its input ends.
func ServeJudge() error {
	local, err := openLocal("")
	if err != nil {
		return err
	}
	defer local.close()
	server := rpc.NewServer()
	if err := server.RegisterName("DuckDB", judgeService{local}); err != nil {
		return err
	}
	server.ServeConn(pipes{os.Stdin, os.Stdout})
	return nil
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

type judgeService struct{ local *localDuckDB }

func (s judgeService) Exec(statements string, _ *bool) error { return s.local.exec(statements) }

func (s judgeService) Load(name string, _ *bool) error { return s.local.load(name) }

func (s judgeService) Rows(query string, rows *[][]string) (err error) {
	*rows, err = s.local.rows(query)
	return err
}

// judge is the other end of [ServeJudge].
type judge struct {
	process *exec.Cmd
	client  *rpc.Client
}

func startJudge() (*judge, error) {
	process := exec.Command(os.Getenv(judgeVariable), "judge") //nolint:noctx // it ends with its input
	process.Env = append(os.Environ(), "LAKECTL_EXTENSION_SOURCES=pypi")
	process.Stderr = os.Stderr
	input, inputErr := process.StdinPipe()
	output, outputErr := process.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, process.Start()); err != nil {
		return nil, err
	}
	return &judge{process, rpc.NewClient(pipes{output, input})}, nil
}

func (j *judge) exec(statements string) error { return j.client.Call("DuckDB.Exec", statements, nil) }

func (j *judge) load(name string) error { return j.client.Call("DuckDB.Load", name, nil) }

func (j *judge) rows(query string) (rows [][]string, err error) {
	err = j.client.Call("DuckDB.Rows", query, &rows)
	return rows, err
}

func (j *judge) close() {
	_ = j.client.Close()
	_ = j.process.Wait()
}
