package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/lakectl/lakectl/internal/laketest"
)

// result is how a command ended.
type result struct {
	code     int
	out, err string
	// faulted means that it was killed or that the store failed it, so that it may have done all of its work or none.
	faulted bool
}

func (r result) String() string { return fmt.Sprintf("exit %d\n%s\n%s", r.code, r.out, r.err) }

func (l *life) arguments(args []string) []string {
	l.formatFor(args[0])
	if l.place.Kind == laketest.KindDuckDB {
		l.detach()
	}
	if !slices.Contains(args, "-c") {
		args = append(args, "-c", l.place.Catalog)
	}
	return append(args, "--threads", "1")
}

// lakectl runs a command in this process.
func (l *life) lakectl(args ...string) result {
	return l.watched(nil, args...)
}

// watcher is told of each line that a command writes to standard error.
type watcher struct {
	strings.Builder
	see func(line string)
}

func (w *watcher) Write(line []byte) (int, error) {
	if w.see != nil && bytes.HasPrefix(line, []byte("sql:")) {
		w.see(string(line))
		return len(line), nil
	}
	return w.Builder.Write(line)
}

// watched calls see before each statement of the command.
func (l *life) watched(see func(line string), args ...string) result {
	l.Logf("lakectl %q", args)
	if see != nil {
		args = append(args, "-v")
	}
	var out strings.Builder
	err := &watcher{see: see}
	code := run(context.Background(), l.arguments(args), strings.NewReader(""), &out, struct{ io.Writer }{err})
	return result{code: code, out: out.String(), err: err.String()}
}

func (l *life) mustRun(args ...string) result {
	r := l.lakectl(args...)
	if r.code != 0 {
		l.Fatalf("it failed: %s", r)
	}
	return r
}

// attempt runs a command that changes something, at times under a fault.
// Without one, it may fail only with a refusal that the manual gives.
func (l *life) attempt(refusals *regexp.Regexp, args ...string) (r result) {
	switch {
	case l.faults && l.onS3() && l.oneIn(2):
		r = l.withFailingStore(args)
	case l.faults && l.oneIn(8):
		r = l.killed(args)
	default:
		r = l.lakectl(args...)
	}
	if r.code == 0 || r.faulted {
		return r
	}
	said := strings.Join(strings.Fields(r.out+r.err), " ")
	if !refusals.MatchString(said) {
		l.Fatalf("it failed: %s", r)
	}
	l.Logf("  refused: %s", said)
	l.done.add("refusal by " + args[0] + ": " + refusals.FindString(said))
	return r
}

// child starts a command as a process of its own.
func (l *life) child(args []string, env ...string) (*exec.Cmd, *bufio.Scanner) {
	cmd := exec.CommandContext(l.r.Context(), "lakectl", l.arguments(append(args, "-v"))...)
	cmd.Env = append(os.Environ(), env...)
	stderr, err := cmd.StderrPipe()
	l.must(err)
	l.must(cmd.Start())
	lines := bufio.NewScanner(stderr)
	lines.Buffer(nil, 16<<20)
	return cmd, lines
}

// killed ends a command with SIGKILL at about one of its statements.
func (l *life) killed(args []string) result {
	last := 10 + l.below(oneOf(l, 60, 200))
	l.Logf("lakectl %q, killed at statement %d", args, last)
	cmd, lines := l.child(args)
	for n := 0; lines.Scan(); n++ {
		if n == last {
			l.must(cmd.Process.Kill())
		}
	}
	_ = cmd.Wait() // its state says how it ended
	if !cmd.ProcessState.Exited() {
		l.done.add("kills")
	}
	return result{code: cmd.ProcessState.ExitCode(), faulted: true}
}

// withFailingStore has one request to the store go wrong: refused, or done and then answered with an error.
func (l *life) withFailingStore(args []string) result {
	failing, answerLost := int64(1+l.below(12)), l.oneIn(2)
	l.Logf("lakectl %q, with request %d failing, after it is done: %v", args, failing, answerLost)
	upstream, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	l.must(err)
	store := httputil.NewSingleHostReverseProxy(upstream)
	var requests atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case requests.Add(1) != failing:
			store.ServeHTTP(w, r)
		case answerLost:
			store.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusInternalServerError)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer proxy.Close()
	cmd, lines := l.child(args, "AWS_ENDPOINT_URL="+proxy.URL)
	for lines.Scan() {
		if strings.HasPrefix(lines.Text(), "panic:") {
			l.Fatal(lines.Text())
		}
	}
	_ = cmd.Wait() // its state says how it ended
	if requests.Load() >= failing {
		l.done.add("failures of the store")
	}
	return result{code: cmd.ProcessState.ExitCode(), faulted: true}
}
