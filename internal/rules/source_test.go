package rules

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/lakectl/lakectl/"

// source is a parsed file. dir is its folder below the module's root.
type source struct {
	*ast.File
	dir    string
	isTest bool
	fset   *token.FileSet
}

func parse(t *testing.T, name string, text any) source {
	t.Helper()
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, name, text, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	dir := strings.TrimPrefix(filepath.ToSlash(filepath.Dir(name)), "../../")
	return source{file, dir, strings.HasSuffix(name, "_test.go"), fset}
}

func allSources(t *testing.T) (all []source) {
	t.Helper()
	for _, top := range []string{"cmd", "internal", "pkg", "scripts"} {
		err := filepath.WalkDir("../../"+top, func(name string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(name, ".go") {
				all = append(all, parse(t, name, nil))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func (s source) isIn(dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return isBelow(s.dir, dir) })
}

func isBelow(dir, top string) bool { return dir == top || strings.HasPrefix(dir, top+"/") }

// isProduct leaves out tests and their tools.
func (s source) isProduct() bool {
	return !s.isTest && !s.isIn("scripts", "internal/laketest", "internal/icebergtest")
}

// imports returns the folders of the module's own packages that the file uses, by name.
func (s source) imports() map[string]string {
	dirs := map[string]string{}
	for _, spec := range s.Imports {
		if dir, own := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); own {
			dirs[path.Base(dir)] = dir
			if spec.Name != nil {
				dirs[spec.Name.Name] = dir
			}
		}
	}
	return dirs
}

// literals returns the string literals that match, but for imports and the tags of fields.
func (s source) literals(pattern *regexp.Regexp) (found []ast.Node) {
	ast.Inspect(s.File, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.ImportSpec, *ast.Field:
			return false
		case *ast.BasicLit:
			if n.Kind == token.STRING && pattern.MatchString(n.Value) {
				found = append(found, n)
			}
		}
		return true
	})
	return found
}

// rule returns the places in a file that break it.
type rule func(source) []ast.Node

// enforce also sees that the rule finds the fault in a bad file of the given folder.
func enforce(t *testing.T, broken rule, advice, dir, bad string) {
	t.Helper()
	if len(broken(parse(t, dir+"/bad.go", "package bad\n"+bad))) == 0 {
		t.Errorf("the rule lets this pass: %s", bad)
	}
	for _, s := range allSources(t) {
		for _, node := range broken(s) {
			t.Errorf("%s: %s", s.fset.Position(node.Pos()), advice)
		}
	}
}
