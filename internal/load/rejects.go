package load

import (
	"bufio"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/tabular"
)

const rejectsHeader = "file,line,reason,text\n"

func (r Request) rejectsAreJSON() bool {
	return formats[strings.ToLower(filepath.Ext(r.Rejects))] == tabular.FormatJSON
}

func errRejects(path string, err error) error {
	return problem.New("cannot write the rejected rows to %s: %v", path, err).Hint("give --rejects another file").Because(err)
}

// checkRejects makes sure, before any work, that the file is absent or holds the rejects of earlier loads.
func (p *Plan) checkRejects(inputs []*input) error {
	path := p.request.Rejects
	if path == "" {
		return nil
	}
	if ending := strings.ToLower(filepath.Ext(path)); ending == ".xlsx" || ending == ".parquet" {
		return problem.Usage("rejected rows cannot be written as %s", ending).Hint("give --rejects a name that ends in .csv or .jsonl")
	}
	for _, in := range inputs {
		if in.record.Path == storage.Canonical(path) {
			return problem.Usage("the rejects file %s is among the files to load", path).Hint("keep it in another folder")
		}
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		info, err = os.Stat(filepath.Dir(path))
		if err == nil && info.IsDir() {
			return nil
		}
	}
	if err != nil {
		return errRejects(path, err)
	}
	if !info.IsDir() && info.Size() == 0 {
		return nil
	}
	want := rejectsHeader
	if p.request.rejectsAreJSON() {
		want = `{"file":"`
	}
	file, err := os.Open(path)
	if err != nil {
		return errRejects(path, err)
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(want))))
	if err != nil || string(start) != want {
		return problem.Usage("%s exists, and is no file of rejected rows", path).Hint("give --rejects another name")
	}
	return nil
}

// saveRejects comes before the commit, after which --once would never read the rows again.
// It adds to the file, so that a night's rejects do not replace those of the night before. undo takes them out again.
func (p *Plan) saveRejects(ctx context.Context, conn *engine.Conn) (undo func(), err error) {
	path := p.request.Rejects
	if p.Rejected == 0 || p.isTrial {
		return func() {}, nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return nil, errRejects(path, err)
	}
	defer file.Close()
	before, err := file.Stat()
	if err != nil {
		return nil, errRejects(path, err)
	}
	out := bufio.NewWriter(file)
	err = errors.Join(p.writeRejects(ctx, conn, out, before.Size() == 0), out.Flush())
	if !before.Mode().IsRegular() { // such as /dev/stderr
		return func() {}, err
	}
	after, statErr := file.Stat()
	undo = func() {
		// Another load may have added its own since.
		if now, err := os.Stat(path); err == nil && statErr == nil && now.Size() == after.Size() {
			_ = os.Truncate(path, before.Size()) // At worst they are listed twice.
		}
	}
	if err = errors.Join(err, file.Sync()); err != nil {
		undo()
		return nil, errRejects(path, err)
	}
	return undo, nil
}

func (p *Plan) writeRejects(ctx context.Context, conn *engine.Conn, out *bufio.Writer, isNew bool) error {
	asJSON, asCSV := json.NewEncoder(out), csv.NewWriter(out)
	asJSON.SetEscapeHTML(false)
	if isNew && !p.request.rejectsAreJSON() {
		_, _ = out.WriteString(rejectsHeader) // Flush reports a failure.
	}
	return p.eachBadRow(ctx, conn, "", func(at position, fault tabular.Fault, text string) error {
		row := p.badRow(at, fault.Reason)
		if p.request.rejectsAreJSON() {
			return asJSON.Encode(struct {
				BadRow
				Text string `json:"text"`
			}{row, text})
		}
		return asCSV.Write([]string{row.File, strconv.FormatInt(row.Line, 10), row.Reason, text}) // It writes straight to out.
	})
}
