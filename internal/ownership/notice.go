package ownership

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/storage"
)

// noticePrefix starts the name of a file by which a restored or copied catalog tells the owner that it uses the data path too.
const noticePrefix = ".lakectl-restored-"

// IsNotice reports whether a file is one that [PostNotice] writes.
func IsNotice(file string) bool { return strings.HasPrefix(path.Base(file), noticePrefix) }

// NoticePath is where a catalog's own notice would be.
func NoticePath(ctx context.Context, c *catalog.Catalog) (string, error) {
	identity, err := c.Identity(ctx)
	sum := sha256.Sum256([]byte(identity))
	return storage.Join(c.Settings.DataPath, fmt.Sprintf("%s%x.txt", noticePrefix, sum[:8])), err
}

// PostNotice tells other catalogs of the same data path that files which they do not know may be this one's.
func PostNotice(ctx context.Context, c *catalog.Catalog, store *storage.Client) error {
	file, err := NoticePath(ctx, c)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("The catalog %s uses this data path. While this file is here, lakectl deletes no orphans.\n", c.Location)
	_, err = store.Put(ctx, file, bytes.NewReader([]byte(text)), storage.Condition{})
	return err
}
