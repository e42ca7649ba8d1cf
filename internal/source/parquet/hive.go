package parquet

import (
	"database/sql"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/valuetext"
)

// readFolders returns the values of a file's key=value folders, by folded key. NULL is nil.
func (s *schema) readFolders(relative string) map[string]*string {
	values := map[string]*string{}
	for key, value := range foreign.FolderValues(relative) {
		if !slices.ContainsFunc(s.Keys, func(known string) bool { return engine.SameName(known, key) }) {
			s.Keys = append(s.Keys, key)
		}
		values[engine.FoldName(key)] = value
	}
	return values
}

var (
	// calendarKey is where 07 means seven. Elsewhere, as in a postcode, a leading zero makes it text.
	calendarKey  = regexp.MustCompile(`(?i)(^|_)(year|month|week|day|hour|minute|yy|mm|dd|hh|hr|m|d|h)$`)
	plainInteger = regexp.MustCompile(`^(0|-?[1-9]\d*)$`)
)

// fits reports whether a folder's text is a value of the type, as far as this package can tell.
func fits(text, columnType string) bool {
	var err error
	switch footer.Family(columnType) {
	case "integer":
		_, err = strconv.ParseInt(text, 10, 64)
	case "float", "decimal":
		_, err = strconv.ParseFloat(text, 64)
	case "boolean":
		return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
	case "date":
		_, err = time.Parse(time.DateOnly, text)
	case "timestamp", "timestamp_ns":
		_, err = time.Parse(time.DateTime, strings.Replace(text, "T", " ", 1))
	}
	return err == nil
}

// onlyLooksWhole reports whether an integer type would drop a part of the text, such as a postcode's leading zero.
func onlyLooksWhole(key, text, columnType string) bool {
	return footer.Family(columnType) == "integer" && !plainInteger.MatchString(text) && !calendarKey.MatchString(key)
}

func inferType(key string, texts []string) string {
	if len(texts) == 0 {
		return untyped
	}
	for _, kind := range []string{"int64", "date", "timestamp", "boolean"} {
		if !slices.ContainsFunc(texts, func(text string) bool { return !fits(text, kind) || onlyLooksWhole(key, text, kind) }) {
			return kind
		}
	}
	return "varchar"
}

// shape adds a column for each folder key that the files do not store themselves.
func (s *schema) shape(folders []map[string]*string) (*foreign.Shape, error) {
	shape := &foreign.Shape{}
	for _, key := range s.Keys {
		var texts []string
		for _, values := range folders {
			if text := values[engine.FoldName(key)]; text != nil && *text != "" {
				texts = append(texts, *text)
			}
		}
		at := indexOf(s.Columns, key)
		if at < 0 {
			at = len(s.Columns)
			s.Columns = append(s.Columns, s.newColumn(key))
		}
		c := &s.Columns[at]
		if c.Type == untyped {
			c.Type = inferType(key, texts)
		}
		misfit := slices.IndexFunc(texts, func(text string) bool {
			return c.Children != nil || !fits(text, c.Type) || !c.Stored && onlyLooksWhole(key, text, c.Type)
		})
		if misfit >= 0 {
			return nil, problem.New("the folder %s=%s does not fit the column's type, %s", key, texts[misfit], c.Type).
				Hint("rename the folder or name a glob that leaves it out; "+
					"a table that is imported afresh with %s gets a type that fits all", remedy.As)
		}
		shape.Partition = append(shape.Partition, catalog.PartitionKey{ColumnID: c.ID, Transform: "identity"})
	}
	shape.Columns = convert(s.Columns)
	return shape, nil
}

// place gives each file the values of its folders, and returns the table's shape.
func (s *schema) place(root string, files []*foreign.File) (*foreign.Shape, error) {
	folders := make([]map[string]*string, len(files))
	for i, f := range files {
		folders[i] = s.readFolders(strings.TrimPrefix(f.Path, root))
	}
	shape, err := s.shape(folders)
	if err != nil {
		return nil, err
	}
	for i, f := range files {
		s.placeFile(f, shape, folders[i])
	}
	return shape, nil
}

func (s *schema) placeFile(f *foreign.File, shape *foreign.Shape, folders map[string]*string) {
	f.Constants = map[int64]sql.NullString{}
	var values []sql.NullString
	for i, key := range shape.Partition {
		c, _ := foreign.Find(shape.Columns, key.ColumnID)
		text, named := folders[engine.FoldName(s.Keys[i])]
		if !named { // the file may store the column, with any values
			continue
		}
		var value sql.NullString
		if text != nil && (*text != "" || c.Type == "varchar") {
			value = valuetext.Of(*text)
		}
		f.Constants[c.ID] = value
		if n, err := strconv.ParseInt(value.String, 10, 64); err == nil && footer.Family(c.Type) == "integer" {
			value.String = strconv.FormatInt(n, 10) // as the extension spells a partition
		}
		values = append(values, value)
	}
	if len(values) == len(shape.Partition) {
		f.Partition, f.PartitionValues = shape.Partition, values
	}
}
