package rules

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"strings"
	"testing"
)

func TestOnlyTheCatalogKnowsTheFormat(t *testing.T) {
	names := regexp.MustCompile(`\b(ducklake_[a-z]|(begin|end)_snapshot|data_file_id|path_is_relative|partial_max)`)
	enforce(t, func(s source) []ast.Node {
		if !s.isProduct() || s.isIn("internal/catalog") {
			return nil
		}
		return s.literals(names)
	}, "give internal/catalog a method for this", "internal/check", `const query = "FROM ducklake_table"`)
}

func TestEveryInsertIntoTheCatalogNamesItsColumns(t *testing.T) {
	byPosition := regexp.MustCompile(`INSERT INTO (ducklake_\w+|lakectl_\w+|%(\[\d\])?s)\s+(VALUES|SELECT|FROM)`)
	enforce(t, func(s source) []ast.Node {
		if !s.isProduct() || !s.isIn("internal/catalog") {
			return nil
		}
		return s.literals(byPosition)
	}, "use InsertRows or InsertFrom", "internal/catalog", `const add = "INSERT INTO ducklake_tag VALUES (1)"`)
}

func TestTheLibraryNamesNoFlag(t *testing.T) {
	library := map[string]bool{"pkg/ducklake": true, "pkg/maintenance": true, "pkg/migrate": true}
	sources := allSources(t)
	for known := 0; known < len(library); {
		known = len(library)
		for _, s := range sources {
			for _, dir := range s.imports() {
				if library[s.dir] && !s.isTest {
					library[dir] = true
				}
			}
		}
	}
	flag := regexp.MustCompile("[ \"`]--[a-z]{2}")
	enforce(t, func(s source) []ast.Node {
		if s.isTest || !library[s.dir] {
			return nil
		}
		return s.literals(flag)
	}, "name it with internal/remedy", "internal/reclaim", `const hint = "add --force"`)
}

func TestThePublicAPIHasNoInternalType(t *testing.T) {
	enforce(t, func(s source) (found []ast.Node) {
		if s.isTest || !s.isIn("pkg") || strings.Contains(s.dir, "/internal") {
			return nil
		}
		imports := s.imports()
		ast.FileExports(s.File)
		ast.Inspect(s.File, func(node ast.Node) bool {
			switch n := node.(type) {
			case *ast.BlockStmt:
				return false
			case *ast.FuncDecl:
				return n.Recv == nil || ast.IsExported(strings.TrimLeft(types.ExprString(n.Recv.List[0].Type), "*"))
			case *ast.ValueSpec:
				n.Values = nil // a sentinel's value may come from anywhere
			case *ast.SelectorExpr:
				if strings.Contains(imports[types.ExprString(n.X)], "internal/") {
					found = append(found, n)
				}
			}
			return true
		})
		return found
	}, "a caller cannot name this type", "pkg/ducklake", `import "`+module+`internal/catalog"; func Tables() []catalog.Table`)
}

func TestTheHeaderOfAnIfChangesNothing(t *testing.T) {
	enforce(t, func(s source) (found []ast.Node) {
		ast.Inspect(s.File, func(node ast.Node) bool {
			if n, ok := node.(*ast.IfStmt); ok && changesState(n) {
				found = append(found, n)
			}
			return true
		})
		return found
	}, "give the assignment a line of its own", "cmd", "func f(n int) { if n = 2 * n; n > 9 {} }")
}

// changesState lets a call pass whose error is what the condition looks at first.
func changesState(n *ast.IfStmt) bool {
	switch init := n.Init.(type) {
	case nil:
		return false
	case *ast.AssignStmt:
		last := types.ExprString(init.Lhs[len(init.Lhs)-1])
		checksError := len(init.Rhs) == 1 && last == "err" && strings.HasPrefix(types.ExprString(n.Cond), "err != nil")
		return init.Tok != token.DEFINE && !checksError
	}
	return true
}
