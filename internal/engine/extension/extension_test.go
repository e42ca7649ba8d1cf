package extension

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/problem"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var testKey = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })

// build returns an extension of more than one hash chunk, signed with testKey.
func build(version, system string) []byte {
	file := bytes.Repeat([]byte("code"), hashChunkSize/3)
	for _, field := range []string{"", "", "", "CPP", "abc123", version, system, "4"} {
		file = append(file, (field + strings.Repeat("\x00", fieldSize))[:fieldSize]...)
	}
	var sums []byte
	for chunk := range slices.Chunk(file, hashChunkSize) {
		sum := sha256.Sum256(chunk)
		sums = append(sums, sum[:]...)
	}
	digest := sha256.Sum256(sums)
	return append(file, must(rsa.SignPKCS1v15(nil, testKey(), crypto.SHA256, digest[:]))...)
}

// index is a package index with one project, behind a password.
type index struct {
	file     []byte
	checksum string
	send     func(w http.ResponseWriter, r *http.Request, wheel []byte)
}

func (x index) start(t *testing.T) string {
	t.Helper()
	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	must(must(archive.Create("pkg/extensions/my_ext" + suffix)).Write(x.file))
	must(0, archive.Close())
	if x.checksum == "" {
		x.checksum = fmt.Sprintf("%x", sha256.Sum256(wheel.Bytes()))
	}
	version := strings.TrimPrefix(DuckDBVersion, "v")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		switch {
		case password != "hunter2":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/simple/duckdb-extension-my-ext/":
			for _, v := range []string{"1.0.0", version + "1", version} {
				tags := []string{"win_amd64", "manylinux2014_x86_64", "manylinux2014_aarch64", "macosx_11_0_arm64", "macosx_11_0_x86_64"}
				for _, tag := range tags {
					fmt.Fprintf(w, `<a href="../../%s/duckdb_extension_my_ext-%[1]s-py3-none-%s.whl#sha256=%s">x</a>`, v, tag, x.checksum)
				}
			}
		case !strings.HasPrefix(r.URL.Path, "/"+version+"/") || strings.Contains(r.URL.Path, "win_"):
			http.NotFound(w, r)
		case x.send != nil:
			x.send(w, r, wheel.Bytes())
		default:
			_, _ = w.Write(wheel.Bytes())
		}
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "//", "//etl:hunter2@", 1) + "/simple/"
}

func testFetcher(sources, index string) *fetcher {
	f := must(newFetcher(sources, index, nil))
	f.key = &testKey().PublicKey
	return f
}

func TestParallelFirstRunsLeaveOneWholeFile(t *testing.T) {
	t.Parallel()
	want, dir := build(DuckDBVersion, platform()), t.TempDir()
	address := index{file: want}.start(t)
	var runs sync.WaitGroup
	for range 8 {
		runs.Go(func() {
			f, said := testFetcher("pypi", address), ""
			f.notify = func(note string) { said = note }
			path, err := f.install(t.Context(), "my_ext", []string{dir})
			if got, _ := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
				t.Errorf("got %d bytes and %v, want %d bytes", len(got), err, len(want))
			}
			if !strings.Contains(said, "fetching the DuckDB extension my_ext") {
				t.Errorf("said %q", said)
			}
		})
	}
	runs.Wait()
	if left := must(os.ReadDir(dir)); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestBadDownloadsLeaveNothing(t *testing.T) {
	t.Parallel()
	good := build(DuckDBVersion, platform())
	altered := slices.Clone(good)
	altered[hashChunkSize+1]++
	for want, c := range map[string]struct {
		index index
		tune  func(*fetcher)
	}{
		"cut short": {index: index{file: good, send: func(w http.ResponseWriter, _ *http.Request, wheel []byte) {
			w.Header().Set("Content-Length", fmt.Sprint(len(wheel)))
			_, _ = w.Write(wheel[:len(wheel)/2])
		}}},
		"stopped answering": {
			index{file: good, send: func(_ http.ResponseWriter, r *http.Request, _ []byte) { <-r.Context().Done() }},
			func(f *fetcher) { f.maxSilence = 200 * time.Millisecond },
		},
		"limit of 100 bytes":    {index{file: good}, func(f *fetcher) { f.maxSize = 100 }},
		"limit of 100000 bytes": {index{file: good}, func(f *fetcher) { f.maxSize = 100000 }},
		"checksum":              {index: index{file: good, checksum: "00"}},
		"signature":             {index: index{file: altered}},
		"DuckDB's signature":    {index{file: good}, func(f *fetcher) { f.key = must(duckdbKey()) }},
		`DuckDB "v1.0.0"`:       {index: index{file: build("v1.0.0", platform())}},
		`"wasm_eh"`:             {index: index{file: build(DuckDBVersion, "wasm_eh")}},
		"not a whole":           {index: index{file: good[:len(good)-100]}},
		"404 Not Found":         {index{file: good}, func(f *fetcher) { f.index += "/elsewhere" }},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			f, dir := testFetcher("pypi", c.index.start(t)), t.TempDir()
			if c.tune != nil {
				c.tune(f)
			}
			_, err := f.install(t.Context(), "my_ext", []string{dir})
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v", err)
			}
			if left := must(os.ReadDir(dir)); len(left) != 0 {
				t.Errorf("the folder holds %v", left)
			}
		})
	}
}

func TestSourcesAndFoldersAreTriedInOrder(t *testing.T) {
	t.Parallel()
	official, repackaged := build(DuckDBVersion, platform()), build("v1.0.0", platform())
	repository := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/"+DuckDBVersion+"/"+platform()+"/my_ext.duckdb_extension.gz" {
			http.NotFound(w, r)
			return
		}
		packed := gzip.NewWriter(w)
		must(packed.Write(official))
		must(0, packed.Close())
	}))
	defer repository.Close()
	f, dir := testFetcher("pypi, official", index{file: repackaged}.start(t)), t.TempDir()
	f.repository = repository.URL
	var said []string
	f.notify = func(note string) { said = append(said, note) }

	path, err := f.install(t.Context(), "my_ext", []string{filepath.Join(os.DevNull, "unwritable"), dir})
	if got, _ := os.ReadFile(path); err != nil || !bytes.Equal(got, official) || filepath.Dir(path) != dir {
		t.Fatalf("got %s, %v", path, err)
	}
	if len(said) != 2 || !strings.Contains(said[0], "package index") {
		t.Errorf("said %q", said)
	}
}

func TestSearchOrder(t *testing.T) {
	chosen, home := t.TempDir(), t.TempDir()
	t.Setenv(dirVariable, chosen)
	t.Setenv("HOME", home)
	t.Setenv(sourcesVariable, "none")
	if _, err := Ensure(t.Context(), "my_ext", nil); err == nil || !strings.Contains(problem.HintOf(err), versioned(chosen)) {
		t.Fatalf("with nothing installed: %v", err)
	}
	place := func(dir, version string) string {
		must(0, os.MkdirAll(dir, 0o755))
		path := filepath.Join(dir, "my_ext"+suffix)
		must(0, os.WriteFile(path, build(version, platform()), 0o644))
		return path
	}
	expect := func(want string) {
		t.Helper()
		if got, err := Ensure(t.Context(), "my_ext", nil); got != want {
			t.Errorf("got %s, %v, want %s", got, err, want)
		}
	}
	inHome := place(versioned(filepath.Join(home, ".duckdb", "extensions")), DuckDBVersion)
	place(chosen, "v1.0.0")
	expect(inHome)
	expect(place(chosen, DuckDBVersion))

	t.Setenv(dirVariable, "")
	t.Setenv("HOME", "")
	t.Setenv("TMPDIR", t.TempDir())
	dirs := installDirs()
	expect(place(dirs[len(dirs)-1], DuckDBVersion))
}

func TestWrongUsage(t *testing.T) {
	t.Setenv(sourcesVariable, "pipy")
	for _, name := range []string{"../ducklake", "", "absent_ext"} {
		if _, err := Ensure(t.Context(), name, nil); !errors.Is(err, problem.ErrUsage) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}
