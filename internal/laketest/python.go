package laketest

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/lakectl/lakectl/internal/laketest/tool"
)

//go:embed python/*.py
var pythonSource embed.FS

// interpreter is the one Python of a test process, since it takes a second to start. It ends with its input.
type interpreter struct {
	sync.Mutex
	requests *json.Encoder
	answers  *json.Decoder
}

var (
	python        interpreter
	pythonService = service{tool: tool.DuckLakePy, start: python.start}
)

// pythonScript removes the source however the test process dies.
const pythonScript = `python3 -B python/serve.py; cd /; rm -rf "$1"`

func (p *interpreter) start(s *server) error {
	if err := os.CopyFS(s.dir, pythonSource); err != nil {
		return err
	}
	s.keeper = s.command("/bin/sh", "-c", pythonScript, "keeper", s.dir)
	s.keeper.Env = append(s.keeper.Env, "PYTHONPATH="+filepath.Dir(s.program), "PYTHONUTF8=1", "OMP_NUM_THREADS=1")
	s.keeper.Stderr = os.Stderr
	input, err := s.keeper.StdinPipe()
	if err != nil {
		return err
	}
	output, err := s.keeper.StdoutPipe()
	if err != nil {
		return err
	}
	if err := s.keeper.Start(); err != nil {
		return err
	}
	s.lifeline = input
	running.Store(s, true)
	p.requests, p.answers = json.NewEncoder(input), json.NewDecoder(output)
	return nil
}

type pythonRequest struct {
	Handle   int64          `json:"handle"`
	URL      string         `json:"url"`
	DataPath string         `json:"data_path"`
	Settings map[string]any `json:"settings"`
	Code     string         `json:"code"`
}

// run returns what the code printed.
func (p *interpreter) run(request pythonRequest) (string, error) {
	p.Lock()
	defer p.Unlock()
	if err := p.requests.Encode(request); err != nil {
		return "", fmt.Errorf("send to Python: %w", err)
	}
	var answer struct{ Output, Error string }
	if err := p.answers.Decode(&answer); err != nil {
		return "", fmt.Errorf("read from Python: %w", err)
	}
	if answer.Error != "" {
		return answer.Output, errors.New(answer.Error)
	}
	return answer.Output, nil
}
