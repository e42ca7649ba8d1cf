package storage

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestDisk(t *testing.T) { testStore(t, New(), t.TempDir()) }

// testStore holds every writable backend to the same behaviour, below an empty root.
func testStore(t *testing.T, c *Client, root string) {
	ctx := t.Context()
	odd := Join(root, "a b/c%20=é+?#.txt")
	if _, err := c.Stat(ctx, odd); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("Stat of an absent file: %v", err)
	}
	if _, err := c.Put(ctx, odd, strings.NewReader("x"), Condition{IfMatch: `"0"`}); !errors.Is(err, ErrConditionFailed) {
		t.Fatalf("IfMatch on an absent file: %v", err)
	}
	first, err := c.Put(ctx, odd, strings.NewReader("0123456789"), Condition{IfAbsent: true})
	must(t, err)
	if _, err := c.Put(ctx, odd, strings.NewReader("x"), Condition{IfAbsent: true}); !errors.Is(err, ErrConditionFailed) {
		t.Fatalf("IfAbsent on a present file: %v", err)
	}
	testReading(t, c, odd)

	copied, back := Join(root, "a b2/copy"), Join(t.TempDir(), "new/back")
	must(t, c.Copy(ctx, odd, copied))
	must(t, c.Copy(ctx, copied, back))
	testReading(t, c, back)

	var winners atomic.Int32
	var racers sync.WaitGroup
	for i := range 4 {
		racers.Go(func() {
			if _, err := c.Put(ctx, odd, strings.NewReader(strconv.Itoa(i)), Condition{IfMatch: first.ETag}); err == nil {
				winners.Add(1)
			} else if !errors.Is(err, ErrConditionFailed) {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	if winners.Load() != 1 {
		t.Errorf("%d writers replaced one version", winners.Load())
	}

	wantListing(t, c, root, odd, copied)
	wantListing(t, c, Join(root, "a b"), odd)
	wantListing(t, c, Join(root, "absent"))
	failures := c.Delete(ctx, []string{odd, Join(root, "absent"), "ftp://h/f"})
	if len(failures) != 1 || failures["ftp://h/f"] == nil {
		t.Errorf("Delete failed for %v", failures)
	}
	wantListing(t, c, root, copied)
}

func testReading(t *testing.T, c *Client, path string) {
	t.Helper()
	object, err := c.Stat(t.Context(), path)
	must(t, err)
	whole, err := c.ReadFile(t.Context(), path)
	must(t, err)
	part, err := c.ReadRange(t.Context(), path, 3, 4)
	must(t, err)
	if object.Size != 10 || object.Modified.IsZero() || string(whole) != "0123456789" || string(part) != "3456" {
		t.Errorf("read %+v, %q and %q", object, whole, part)
	}
	if _, err := c.ReadRange(t.Context(), path, 8, 4); err == nil {
		t.Error("a range past the end was read")
	}
}

func wantListing(t *testing.T, c *Client, dir string, want ...string) {
	t.Helper()
	var got []string
	for object, err := range c.List(t.Context(), dir) {
		must(t, err)
		got = append(got, object.Path)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("List(%s) = %q, want %q", dir, got, want)
	}
}

func TestListDoesNotFollowLinkedFolders(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	must(t, os.WriteFile(outside+"/f", nil, 0o666))
	must(t, os.Symlink(outside, root+"/link"))
	wantListing(t, New(), root)
	wantListing(t, New(), root+"/link", root+"/link/f")
}

func TestWebIsReadOnlyAndKeepsTokensOutOfErrors(t *testing.T) {
	root := t.TempDir()
	must(t, os.WriteFile(root+"/f", []byte("0123456789"), 0o666))
	server := httptest.NewServer(http.FileServer(http.Dir(root)))
	defer server.Close()
	c := New()
	testReading(t, c, server.URL+"/f")
	_, err := c.ReadFile(t.Context(), server.URL+"/absent?token=hush")
	if !errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), "hush") {
		t.Errorf("reading an absent file: %v", err)
	}
	if _, err := c.Put(t.Context(), server.URL+"/f", strings.NewReader(""), Condition{}); err == nil {
		t.Error("wrote to a web server")
	}
}
