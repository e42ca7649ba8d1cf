package migrate

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/pkg/migrate/internal/binding"
)

// spellings has, by type, how the lake's statistics spell each partition value. One that is not of its type is NULL.
type spellings map[string]map[string]sql.NullString

// spellConstants has DuckDB read the partition values of all files, as each scan will.
func (j *tableJob) spellConstants(ctx context.Context, b *binding.Binder) (spellings, error) {
	all := spellings{}
	for _, f := range j.source.Files {
		for id, constant := range f.Constants {
			c, found := foreign.Find(b.Of(f).Columns, id)
			if !found || !constant.Valid || f.Unusable != nil {
				continue
			}
			if all[c.Type] == nil {
				all[c.Type] = map[string]sql.NullString{}
			}
			all[c.Type][constant.String] = constant
		}
	}
	delete(all, "varchar")
	for kind, spelled := range all {
		err := j.session.Conn().Select(ctx, spellQuery(kind, slices.Collect(maps.Keys(spelled))), func(row engine.Row) error {
			var text string
			var spelling sql.NullString
			err := row.Scan(&text, &spelling)
			spelled[text] = spelling
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("read its partition values: %w", err)
		}
	}
	return all, nil
}

func spellQuery(kind string, texts []string) string {
	value := "TRY_CAST(text AS " + binding.SQLType(foreign.Column{Type: kind}) + ")"
	spelling := value + "::VARCHAR"
	switch footer.Family(kind) {
	case "integer", "decimal": // the cast would round
		const inFull = "DECIMAL(38, 18)"
		spelling = fmt.Sprintf("if(TRY_CAST(%[1]s AS %[2]s) IS NOT DISTINCT FROM TRY_CAST(text AS %[2]s), %[1]s::VARCHAR, NULL)",
			value, inFull)
	case "boolean":
		spelling = value + "::INTEGER::VARCHAR"
	case "timestamptz": // DuckDB would spell it in the local zone
		spelling = "if(" + value + " IS NULL, NULL, text)"
	}
	return "SELECT text, " + spelling + " FROM unnest([" + engine.Literals(texts) + "]) t(text)"
}

func (s spellings) of(c foreign.Column, constant sql.NullString) sql.NullString {
	if !constant.Valid || c.Type == "varchar" {
		return constant
	}
	return s[c.Type][constant.String]
}

// holdsOnly reports whether a field's statistics prove that every row has the one value.
func holdsOnly(field footer.Field, rows int64, c foreign.Column, value sql.NullString) bool {
	stats := field.Stats
	switch {
	case stats == nil || !stats.Nulls.Valid || field.Type != c.Type:
		return false
	case !value.Valid:
		return stats.Nulls.V == rows
	}
	mayHideNaN := footer.Family(c.Type) == "float"
	return !mayHideNaN && stats.Nulls.V == 0 && stats.Min == value && stats.Max == value
}

// folderWith finds the key of a key=value folder from which DuckDB reads exactly the value.
func folderWith(path string, c foreign.Column, value sql.NullString) (string, bool) {
	// DuckDB would read a time in each client's own zone, and takes backslashes for separators.
	if c.Type == "timestamptz" || c.Type == "blob" || strings.ContainsAny(path, "\\?\n") {
		return "", false
	}
	folders := strings.Split(path, "/")
	seen := map[string]bool{}
	for _, folder := range folders[:len(folders)-1] {
		key, escaped, ok := strings.Cut(folder, "=")
		if !ok || strings.Contains(escaped, "=") {
			continue
		}
		first := !seen[engine.FoldName(key)]
		seen[engine.FoldName(key)] = true
		if !first || key != c.Name && !slices.Contains(c.Aliases, key) {
			continue
		}
		if escaped == "__HIVE_DEFAULT_PARTITION__" {
			return key, !value.Valid
		}
		text, err := url.PathUnescape(escaped)
		return key, err == nil && value.Valid && text == value.String && text != "" && !strings.EqualFold(text, "null")
	}
	return "", false
}
