package metadata

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/storage"
)

// FileName matches the name of a metadata file.
var FileName = regexp.MustCompile(`^[^.].*\.metadata\.json(\.gz)?$`)

// VersionHint returns the text of a table's version-hint.text, or "" if it has none.
func VersionHint(ctx context.Context, store *storage.Client, root string) (string, error) {
	hint, err := foreign.ReadFile(ctx, store, root+"metadata/version-hint.text")
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(hint)), err
}

// NormalPath drops what writers spell differently in one path: file: and a name node's address, ./ and //.
func NormalPath(stated string) string {
	scheme, rest, found := strings.Cut(stated, "://")
	scheme = strings.ToLower(scheme)
	switch {
	case !found:
		rest = strings.TrimPrefix(stated, "file:")
	case scheme == "hdfs" || scheme == "viewfs":
		_, rest, _ = strings.Cut(rest, "/")
	case scheme != "file":
		return storage.Canonical(stated)
	}
	return path.Clean("/" + rest)
}
