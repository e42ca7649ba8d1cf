package storage

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCanonicalGivesOneSpelling(t *testing.T) {
	root := Canonical(t.TempDir())
	must(t, os.MkdirAll(root+"/real/deep", 0o777))
	must(t, os.Symlink(root+"/real/deep", root+"/link"))
	t.Chdir(root)
	for path, want := range map[string]string{
		"s3a://b//x/./y/":              "s3://b/x/y",
		"S3://b/":                      "s3://b",
		"link/absent/f":                root + "/real/deep/absent/f",
		"link/../f":                    root + "/real/f",
		"file://" + root + "/link/":    root + "/real/deep",
		"file:" + root + "//real/./f":  root + "/real/f",
		"file://localhost" + root:      root,
		filepath.Join(root, "a%20b/c"): root + "/a%20b/c",
	} {
		if got := Canonical(path); got != want {
			t.Errorf("Canonical(%q) = %q, want %q", path, got, want)
		}
	}
}

func TestParentStopsAtTheRoot(t *testing.T) {
	for path, want := range map[string]string{
		"/a/b/": "/a/", "/a": "/", "/": "", "a": "", "s3://b/k": "s3://b/", "s3://b/": "", "file:///a": "file:///",
	} {
		if got := Parent(path); got != want {
			t.Errorf("Parent(%q) = %q, want %q", path, got, want)
		}
	}
}

func TestWithinComparesWholeNames(t *testing.T) {
	if !Within("/a", "/a/b") || !Within("/", "/a") || Within("/a", "/ab") || Within("s3://b", "s3://bb/k") || Within("", "/a") {
		t.Error("Within confuses a folder with a name that starts like it")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
