package datafile

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/storage"
)

const (
	fetchesAtOnce  = 64
	largestFetched = 256 << 20
)

// Fetch copies the source's remote files to the engine's temporary folder, many
// at a time and with one request each, where DuckDB would make several and wait
// for each. It returns a source of the copies, and a function that removes them.
// Be they remote or not, it verifies their checksums, and refuses a file whose values would not be read as they are.
func (f *Files) Fetch(ctx context.Context, source Source) (Source, func(), error) {
	fetched, remove, err := f.fetch(ctx, source)
	if err != nil {
		return source, nil, err
	}
	files, copies := make([]catalog.File, len(source.Files)), make([]string, len(source.Files))
	for i, file := range source.Files {
		files[i], copies[i] = file.File, fetched.Files[i].Path
	}
	err = VerifyChecksums(ctx, f.store, files, copies)
	if err == nil && anyContains(source.Columns, "variant") {
		err = f.checkVariants(ctx, files, copies)
	}
	if err != nil {
		remove()
		return source, nil, err
	}
	return fetched, remove, nil
}

// checkVariants finds what DuckDB 2.0 can write, also in a lake of format 1.0, and no column's type shows.
func (f *Files) checkVariants(ctx context.Context, files []catalog.File, copies []string) error {
	for i, file := range files {
		described, err := footer.ReadWithKey(ctx, f.store, copies[i], file.Key)
		if err != nil {
			return err
		}
		if described.ZonedNanosInVariant {
			return ErrZonedNanos(file.Path).Hint("compact the table with DuckDB 2.0, and set its option auto_compact to false")
		}
	}
	return nil
}

// ErrZonedNanos refuses to write a file again of which [footer.Footer.ZonedNanosInVariant] is true.
func ErrZonedNanos(path string) *problem.Error {
	return problem.New("%s has zoned nanoseconds in a VARIANT, which lakectl's DuckDB would cut to microseconds", path)
}

func (f *Files) fetch(ctx context.Context, source Source) (Source, func(), error) {
	wanted := func(file catalog.DataFile) bool {
		return !storage.IsLocal(file.Path) && file.Size <= largestFetched && !source.readsPath(file)
	}
	if !slices.ContainsFunc(source.Files, wanted) {
		return source, func() {}, nil
	}
	if err := os.MkdirAll(f.conn.Engine().TempDir(), 0o700); err != nil {
		return source, nil, err
	}
	dir, err := os.MkdirTemp(f.conn.Engine().TempDir(), "fetched")
	if err != nil {
		return source, nil, err
	}
	remove := func() { _ = os.RemoveAll(dir) } // the engine tries again when it is closed
	source.Files = slices.Clone(source.Files)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(fetchesAtOnce)
	seen := map[string]int{}
	for i, file := range source.Files {
		if !wanted(file) {
			continue
		}
		// The name tells how a file can be read, so files of one name go in different folders.
		name := path.Base(file.Path)
		local := filepath.Join(dir, strconv.Itoa(seen[name]), name)
		seen[name]++
		source.Files[i].Path = local
		group.Go(func() error { return f.download(ctx, file.Path, local) })
	}
	if err := group.Wait(); err != nil {
		remove()
		return source, nil, err
	}
	return source, remove, nil
}

func (f *Files) download(ctx context.Context, from, to string) error {
	if err := f.fetches.Acquire(ctx, 1); err != nil {
		return err
	}
	defer f.fetches.Release(1)
	body, _, err := f.store.Open(ctx, from)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	file, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, body)
	return errors.Join(err, file.Close())
}
