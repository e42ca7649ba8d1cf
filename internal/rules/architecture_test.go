package rules

import (
	"go/ast"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func architecture(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

// layers are the folders in the first table of the page, in order.
type layers []string

func readLayers(t *testing.T) (all layers) {
	_, table, _ := strings.Cut(architecture(t), "|---|---|\n")
	table, _, _ = strings.Cut(table, "\n\n")
	for row := range strings.Lines(table) {
		for name := range strings.SplitSeq(strings.Split(row, "|")[1], ",") {
			all = append(all, strings.Trim(name, " `"))
		}
	}
	return all
}

// of returns the place of a folder, or -1.
func (l layers) of(dir string) int {
	return slices.IndexFunc(l, func(layer string) bool { return isBelow(dir, layer) })
}

func TestImportsPointDown(t *testing.T) {
	order := readLayers(t)
	enforce(t, func(s source) (found []ast.Node) {
		if !s.isProduct() {
			return nil
		}
		own := order.of(s.dir)
		for _, spec := range s.Imports {
			dir, isOurs := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			if isOurs && (own < 0 || order.of(dir) < own) {
				found = append(found, spec)
			}
		}
		return found
	}, "this goes against the table in docs/architecture.md", "internal/catalog", `import "`+module+`internal/session"`)
}

func TestEveryTableOfOursIsDocumentedWithItsColumns(t *testing.T) {
	page := architecture(t)
	definition := regexp.MustCompile(`(\w+) (VARCHAR|BIGINT)`)
	enforce(t, func(s source) (found []ast.Node) {
		if !s.isProduct() || !s.isIn("internal/catalog") {
			return nil
		}
		ast.Inspect(s.File, func(node ast.Node) bool {
			field, ok := node.(*ast.KeyValueExpr)
			if !ok {
				return true
			}
			key, _ := field.Key.(*ast.Ident)
			text, _ := field.Value.(*ast.BasicLit)
			if key == nil || text == nil || key.Name != "Definition" {
				return true
			}
			var columns []string
			for _, match := range definition.FindAllStringSubmatch(text.Value, -1) {
				columns = append(columns, "`"+match[1]+"`")
			}
			if !strings.Contains(page, "| "+strings.Join(columns, ", ")+" |") {
				found = append(found, field)
			}
			return true
		})
		return found
	}, "list these columns in docs/architecture.md", "internal/catalog", `var t = backend.LazyTable{Definition: "secret VARCHAR"}`)
}
