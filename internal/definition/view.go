package definition

import (
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/sqltext"
)

// StoredView is SQL that the extension stores with the same meaning as a view's stored SQL.
func StoredView(sql string) string { return catalog.InLake(capitalise(sql, true)) }

// PortableView is a user's view in a form that works under whatever name the lake is attached.
func PortableView(sql string) string {
	// Where the name stands by itself, it is that of an alias, a table or a column.
	s := sqltext.Parse(sql)
	isOwn := false
	for i, token := range s.Tokens {
		isOwn = isOwn || token.IsName() && token.Text == catalog.LakeName && !s.At(i+1).Is(".")
	}
	return capitalise(sql, isOwn)
}

// capitalise hides qualifiers that end like the lake's name, such as datalake, and with whole also that name itself. The extension
// takes the text "lake." for a reference to its own lake wherever it stands, but only in that case, and names have none.
func capitalise(sql string, whole bool) string {
	s := sqltext.Parse(sql)
	text := []byte(sql)
	for i, token := range s.Tokens {
		qualifies := token.IsName() && s.At(i+1).Is(".") && strings.HasSuffix(token.Text, catalog.LakeName)
		if qualifies && (whole || token.Text != catalog.LakeName) {
			at := token.Start + strings.LastIndex(sql[token.Start:token.End], catalog.LakeName)
			copy(text[at:], strings.ToUpper(catalog.LakeName))
		}
	}
	return string(text)
}
