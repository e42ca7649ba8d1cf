package iceberg

import (
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/iceberg/metadata"
	"github.com/lakectl/lakectl/internal/valuetext"
)

var bucketTransform = regexp.MustCompile(`^bucket\[([1-9]\d{0,8})\]$`)

// partitioning is a spec, and as much of it as DuckLake can express.
type partitioning struct {
	metadata.Spec
	sources []foreign.Column // for each field of the spec
	keys    []catalog.PartitionKey
	from    []int // for each key, the field that gives its value
	lost    []string
}

func newPartitioning(s metadata.Spec, columns []foreign.Column, epochs bool) *partitioning {
	p := &partitioning{Spec: s, sources: make([]foreign.Column, len(s.Fields))}
	for i, f := range s.Fields {
		if len(f.SourceIDs) == 1 {
			f.SourceID, s.Fields[i].SourceID = f.SourceIDs[0], f.SourceIDs[0]
		}
		path := foreign.PathTo(columns, f.SourceID)
		if path == nil || f.Transform == "void" {
			continue
		}
		p.sources[i] = path[len(path)-1]
		transforms := lakeTransforms(f.Transform, p.sources[i].Type, epochs)
		if transforms == nil || len(path) > 1 {
			p.lost = append(p.lost, fmt.Sprintf("%s(%s)", f.Transform, p.sources[i].Name))
			continue
		}
		for _, transform := range transforms {
			if key := (catalog.PartitionKey{ColumnID: f.SourceID, Transform: transform}); !slices.Contains(p.keys, key) {
				p.keys = append(p.keys, key)
				p.from = append(p.from, i)
			}
		}
	}
	return p
}

func lakeTransforms(transform, columnType string, epochs bool) []string {
	if bucket := bucketTransform.FindStringSubmatch(transform); bucket != nil && slices.Contains(metadata.SameBuckets, columnType) {
		return []string{"bucket(" + bucket[1] + ")"}
	}
	if i := slices.Index(metadata.CalendarParts, transform); i >= 0 {
		if epochs {
			return []string{"epoch_" + transform}
		}
		return metadata.CalendarParts[:i+1]
	}
	if transform == "identity" {
		return []string{transform}
	}
	return nil
}

// place fills in what a partition tuple says of a file.
func (p *partitioning) place(file *foreign.File, tuple []any) error {
	if len(tuple) != len(p.Fields) {
		return fmt.Errorf("a file has %d partition values, and spec %d has %d fields", len(tuple), p.ID, len(p.Fields))
	}
	values := make([]sql.NullString, len(tuple))
	for i, f := range p.Fields {
		if tuple[i] == nil {
			continue
		}
		values[i] = valuetext.Of(valueText(tuple[i], f.Transform, p.sources[i].Type))
		if strings.ContainsRune(values[i].String, 0) {
			file.Unusable = fmt.Errorf("the partition value of %s holds a NUL character", file.Path)
		}
	}
	for i, f := range p.Fields {
		if f.Transform == "identity" {
			if file.Constants == nil {
				file.Constants = map[int64]sql.NullString{}
			}
			file.Constants[f.SourceID] = values[i]
		}
		if f.Transform != "void" && file.Group == "" {
			file.Group = strconv.Itoa(p.ID)
		}
	}
	if file.Group != "" {
		for _, value := range values {
			file.Group += "," + strconv.FormatBool(value.Valid) + strconv.Quote(value.String)
		}
	}
	file.Partition = p.keys
	for k, key := range p.keys {
		value := values[p.from[k]]
		if unit := p.Fields[p.from[k]].Transform; slices.Contains(metadata.CalendarParts, unit) && value.Valid {
			count, err := strconv.Atoi(value.String)
			if err != nil {
				return fmt.Errorf("a %s partition has the value %q", key.Transform, value.String)
			}
			if part := slices.Index(metadata.CalendarParts, key.Transform); part >= 0 {
				value.String = strconv.Itoa(calendar(unit, count)[part])
			}
		}
		file.PartitionValues = append(file.PartitionValues, value)
	}
	return nil
}

// calendar returns the year, month, day and hour that lie count units after 1970.
func calendar(unit string, count int) [4]int {
	parts := [4]int{1970, 1, 1, 0}
	parts[slices.Index(metadata.CalendarParts, unit)] += count
	t := time.Date(parts[0], time.Month(parts[1]), parts[2], parts[3], 0, 0, 0, time.UTC)
	return [4]int{t.Year(), int(t.Month()), t.Day(), t.Hour()}
}

// sortKeys returns as much of an order as plain top-level columns express, and whether that is all of it.
func sortKeys(o metadata.SortOrder, columns []foreign.Column) (keys []foreign.SortKey, whole bool) {
	for _, f := range o.Fields {
		_, found := foreign.Find(columns, f.SourceID)
		keepsOrder := slices.Contains(metadata.CalendarParts, f.Transform) || strings.HasPrefix(f.Transform, "truncate")
		if !found || f.Transform != "identity" && !keepsOrder {
			return keys, false
		}
		keys = append(keys, foreign.SortKey{
			ColumnID: f.SourceID, Descending: f.Direction == "desc", NullsFirst: f.NullOrder == "nulls-first",
		})
		if keepsOrder { // the column orders more finely than its transform, which leaves later keys nothing to do
			return keys, len(keys) == len(o.Fields)
		}
	}
	return keys, true
}
