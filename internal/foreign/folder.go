package foreign

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/storage"
)

// Folder is a table's folder, and the files in the subfolder that holds its metadata.
type Folder struct {
	Root      string   // with a trailing slash
	Namespace []string // the folders between the one that was searched and this
	Name      string
	Files     []storage.Object
}

// RootOf returns the table's folder, given a file in its subfolder sub.
func RootOf(file, sub string) (string, bool) {
	root, found := strings.CutSuffix(storage.Parent(file), sub+"/")
	return root, found && (root == "" || strings.HasSuffix(root, "/"))
}

// FindFolders returns dir if it is a table, which spares listing its data, and else the tables below it.
// A table is a folder whose subfolder sub has a file that accept likes the name of.
func FindFolders(ctx context.Context, store *storage.Client, dir, sub string, accept func(name string) bool) ([]Folder, error) {
	dir = storage.Join(dir, "")
	files := map[string][]storage.Object{}
	for _, below := range []string{dir + sub + "/", dir} {
		if files[dir] != nil {
			break
		}
		clear(files)
		for object, err := range store.List(ctx, below) {
			if err != nil {
				return nil, err
			}
			if root, ok := RootOf(object.Path, sub); ok && accept(path.Base(object.Path)) {
				files[root] = append(files[root], object)
			}
		}
	}
	var folders []Folder
	for _, root := range slices.Sorted(maps.Keys(files)) {
		var namespace []string
		if above, ok := strings.CutPrefix(storage.Parent(root), dir); ok {
			for level := range strings.FieldsFuncSeq(above, func(r rune) bool { return r == '/' }) {
				namespace = append(namespace, strings.TrimSuffix(level, ".db"))
			}
		}
		folders = append(folders, Folder{Root: root, Namespace: namespace, Name: path.Base(root), Files: files[root]})
	}
	return folders, nil
}
