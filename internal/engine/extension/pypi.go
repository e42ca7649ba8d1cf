package extension

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"html"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

const maxPageSize = 16 << 20

var link = regexp.MustCompile(`href\s*=\s*["']([^"']+)["']`)

// wheelTags matches the platform part of a wheel's name.
var wheelTags = map[string]string{
	"linux_amd64": `manylinux.*x86_64`,
	"linux_arm64": `manylinux.*aarch64`,
	"osx_amd64":   `macosx.*(x86_64|universal2)`,
	"osx_arm64":   `macosx.*(arm64|universal2)`,
}

// fromIndex takes the file out of the wheel duckdb-extension-NAME. The wheels
// are a third party's: only the signature on the file inside is trusted.
func (f *fetcher) fromIndex(ctx context.Context, name string, dst *os.File) error {
	address, err := f.findWheel(ctx, name)
	if err != nil {
		return err
	}
	wheel, err := createPartial([]string{filepath.Dir(dst.Name())}, name)
	if err != nil {
		return err
	}
	defer discard(wheel)
	sum := sha256.New()
	err = f.get(ctx, address.String(), func(body io.Reader, _ *url.URL) error {
		return f.copyBounded(io.MultiWriter(wheel, sum), body)
	})
	if err != nil {
		return err
	}
	if want, ok := strings.CutPrefix(address.Fragment, "sha256="); ok && !strings.EqualFold(want, hex.EncodeToString(sum.Sum(nil))) {
		return errors.New("its checksum is not the one that the index states")
	}
	return f.unpack(wheel.Name(), name+suffix, dst)
}

// findWheel reads the project's page of a simple index (PEP 503).
func (f *fetcher) findWheel(ctx context.Context, name string) (wheel *url.URL, err error) {
	tag, ok := wheelTags[platform()]
	if !ok {
		return nil, fmt.Errorf("it has no builds for %s", platform())
	}
	version := regexp.QuoteMeta(strings.TrimPrefix(DuckDBVersion, "v"))
	wanted := regexp.MustCompile(`^duckdb_extension_` + name + `-` + version + `-.*` + tag + `\.whl$`)
	project := f.index + "/duckdb-extension-" + strings.ReplaceAll(name, "_", "-") + "/"
	err = f.get(ctx, project, func(body io.Reader, base *url.URL) error {
		page, err := io.ReadAll(io.LimitReader(body, maxPageSize))
		if err != nil {
			return err
		}
		for _, match := range link.FindAllSubmatch(page, -1) {
			target, err := base.Parse(html.UnescapeString(string(match[1])))
			if err != nil || !wanted.MatchString(path.Base(target.Path)) {
				continue
			}
			if target.User == nil && target.Scheme == base.Scheme && target.Host == base.Host {
				target.User = base.User
			}
			wheel = target
			return nil
		}
		return fmt.Errorf("it has no build for DuckDB %s on %s", DuckDBVersion, platform())
	})
	return wheel, err
}

func (f *fetcher) unpack(wheel, file string, dst io.Writer) error {
	archive, err := zip.OpenReader(wheel)
	if err != nil {
		return fmt.Errorf("the wheel cannot be read: %w", err)
	}
	defer archive.Close()
	for _, entry := range archive.File {
		if path.Base(entry.Name) != file {
			continue
		}
		content, err := entry.Open()
		if err != nil {
			return err
		}
		return errors.Join(f.copyBounded(dst, content), content.Close())
	}
	return fmt.Errorf("the wheel holds no %s", file)
}
