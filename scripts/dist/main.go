// Command dist packs an installed tree, with DuckDB's extensions and all
// licences added, as a .tar.gz and, where dpkg-deb is at hand, a .deb.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/engine/extension"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: dist DIR VERSION, after `make install DESTDIR=DIR/root PREFIX=/usr`")
		os.Exit(2)
	}
	if err := run(context.Background(), os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, dir, version string) error {
	root := filepath.Join(dir, "root")
	prefix := filepath.Join(root, "usr")
	if err := addExtensions(ctx, filepath.Join(prefix, "lib/lakectl/extensions")); err != nil {
		return err
	}
	if err := writeLicences(ctx, filepath.Join(prefix, "share/doc/lakectl/THIRD-PARTY-LICENSES")); err != nil {
		return err
	}
	if err := writeChecksums(prefix, "share/doc/lakectl/SHA256SUMS"); err != nil {
		return err
	}
	var packers errgroup.Group
	packers.Go(func() error {
		name := fmt.Sprintf("lakectl-%s-%s-%s", version, runtime.GOOS, runtime.GOARCH)
		return writeArchive(prefix, name, filepath.Join(dir, name+".tar.gz"))
	})
	packers.Go(func() error { return writeDeb(ctx, root, version, dir) })
	if err := errors.Join(packers.Wait(), os.RemoveAll(root)); err != nil {
		return err
	}
	return writeChecksums(dir, "SHA256SUMS")
}

func addExtensions(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range extension.Names() {
		// Its MySQL client library has terms that would bind the whole archive. It is fetched on first use.
		if name == "mysql_scanner" {
			continue
		}
		path, err := extension.Ensure(ctx, name, func(note string) { fmt.Fprintln(os.Stderr, note) })
		if err != nil {
			return err
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(path)), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// writeChecksums lists every file below dir in the form that `sha256sum -c` reads there.
func writeChecksums(dir, name string) error {
	var sums strings.Builder
	tree := os.DirFS(dir)
	err := fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := tree.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		hash := sha256.New()
		_, err = io.Copy(hash, file)
		fmt.Fprintf(&sums, "%x  %s\n", hash.Sum(nil), path)
		return err
	})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name), []byte(sums.String()), 0o644)
}

const control = `Package: lakectl
Version: %s
Architecture: %s
Maintainer: The lakectl authors
Depends: libc6 (>= 2.34), libstdc++6 (>= 12)
Recommends: ca-certificates
Section: database
Priority: optional
Description: create, fill, audit and maintain DuckLake lakes
 One program with DuckDB built in, and the DuckDB extensions that it uses.
`

func writeDeb(ctx context.Context, root, version, dir string) error {
	if _, err := exec.LookPath("dpkg-deb"); err != nil || runtime.GOOS != "linux" {
		fmt.Fprintln(os.Stderr, "No .deb was made: that takes Linux and dpkg-deb.")
		return nil
	}
	if err := os.Mkdir(filepath.Join(root, "DEBIAN"), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(root, "DEBIAN/control"), fmt.Appendf(nil, control, version, runtime.GOARCH), 0o644); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "dpkg-deb", "--root-owner-group", "-Zgzip", "-z1", "--build", root, dir)
	cmd.Stderr = os.Stderr
	return cmd.Run()
}
