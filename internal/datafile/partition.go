package datafile

import (
	"database/sql"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// Partitioner places rows in partitions as the extension does.
type Partitioner struct {
	ID      catalog.Optional // NULL for an unpartitioned table
	values  []string
	folders []string
	// Buckets means that equality filters skip files by their partition, and that the SQL needs the ducklake extension.
	Buckets bool
}

// NewPartitioner fails if a key is not among the columns, or has a transform that it does not know.
func NewPartitioner(partitioning catalog.Partitioning, columns []catalog.Column) (Partitioner, error) {
	return NewPartitionerFor(partitioning, columns, columns)
}

// NewPartitionerFor is [NewPartitioner] for rows that have older columns, which it reads as the newer ones.
func NewPartitionerFor(partitioning catalog.Partitioning, columns, older []catalog.Column) (Partitioner, error) {
	p := Partitioner{ID: catalog.Optional{V: partitioning.ID, Valid: len(partitioning.Keys) > 0}}
	for _, key := range partitioning.Keys {
		at := slices.IndexFunc(columns, func(c catalog.Column) bool { return c.ID == key.ColumnID })
		if at < 0 {
			return Partitioner{}, fmt.Errorf("the partition key's column %d does not exist", key.ColumnID)
		}
		column := columns[at]
		source := ValueAs(column, older)
		transform, argument, _ := strings.Cut(strings.TrimSuffix(strings.ToLower(key.Transform), ")"), "(")
		value, folder := transform+"("+source+")", transform
		switch buckets, err := strconv.Atoi(argument); {
		case transform == "identity" && column.Contains("timestamptz"):
			value, folder = "(timezone('UTC', "+source+") || '+00')", column.Name
		case transform == "identity":
			value, folder = source, column.Name
		case transform == "bucket" && err == nil && buckets > 0:
			value = fmt.Sprintf("((murmur3_32(%s) & 2147483647) %% %d)", source, buckets)
			p.Buckets = true
		case !slices.Contains([]string{"year", "month", "day", "hour"}, transform):
			return Partitioner{}, fmt.Errorf("the partition transform %q is unknown", key.Transform)
		}
		if slices.ContainsFunc(p.folders, func(used string) bool { return engine.SameName(used, folder) }) {
			folder += "_" + column.Name
		}
		p.values = append(p.values, value+"::VARCHAR")
		p.folders = append(p.folders, folder)
	}
	return p, nil
}

// Values is SQL for a row's partition values, in the form that catalog.ParseValues reads.
func (p Partitioner) Values() string {
	if len(p.values) == 0 {
		return "'[]'"
	}
	return "to_json([" + strings.Join(p.values, ", ") + "])::VARCHAR"
}

// Folder is a partition's hive-style folder below the table's. The extension's
// merge fails unless all files of a partition share it.
func (p Partitioner) Folder(values []sql.NullString) string {
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	var folder strings.Builder
	for i, name := range p.folders {
		value := "__HIVE_DEFAULT_PARTITION__"
		if values[i].Valid {
			value = escape(values[i].String)
		}
		folder.WriteString(escape(name) + "=" + value + "/")
	}
	return folder.String()
}
