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
	"github.com/lakectl/lakectl/internal/problem"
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
		unit, isEpoch := strings.CutPrefix(transform, "epoch_")
		switch buckets, err := strconv.Atoi(argument); {
		case transform == "identity" && column.Contains("timestamptz"):
			value, folder = "(timezone('UTC', "+source+") || '+00')", column.Name
		case transform == "identity":
			value, folder = source, column.Name
		case transform == "bucket" && err == nil && buckets > 0:
			value = fmt.Sprintf("((murmur3_32(%s) & 2147483647) %% %d)", source, buckets)
			p.Buckets = true
		case isEpoch && slices.Contains(calendarUnits, unit):
			value = UnitsSince1970(unit, column, source)
		case !slices.Contains(calendarUnits, transform):
			return Partitioner{}, problem.New("the partition transform %q is unknown", key.Transform).Hint("install a newer lakectl")
		}
		p.values = append(p.values, value+"::VARCHAR")
		p.folders = append(p.folders, p.unusedFolder(folder, column))
	}
	return p, nil
}

var calendarUnits = []string{"year", "month", "day", "hour"}

// UnitsSince1970 is SQL for the whole units up to a date or a timestamp, in UTC and rounded down. It is NULL for an infinite one.
func UnitsSince1970(unit string, column catalog.Column, value string) string {
	moment := value
	switch strings.ToLower(column.Type) {
	case "timestamptz":
		moment = "make_timestamp(epoch_us(" + value + "))"
	case "timestamp_ns": // A cast would round the last instant of an hour up.
		moment = "make_timestamp(" + floorDivide("epoch_ns("+value+")", 1000) + ")"
	}
	units := fmt.Sprintf("date_diff('%s', DATE '1970-01-01', %s::DATE)", unit, moment)
	if unit == "hour" {
		units = fmt.Sprintf("24 * date_diff('day', DATE '1970-01-01', %s::DATE) + hour(%[1]s)", moment)
	}
	return "if(isfinite(" + value + "), " + units + ", NULL)"
}

func floorDivide(value string, by int) string {
	return fmt.Sprintf("(%s // %d - (%[1]s %% %[2]d < 0)::INTEGER)", value, by)
}

// unusedFolder adds the column's name to a key's that is taken, and then a number.
func (p Partitioner) unusedFolder(name string, column catalog.Column) string {
	folder := name
	for n := 1; slices.ContainsFunc(p.folders, func(used string) bool { return engine.SameName(used, folder) }); n++ {
		folder = name + "_" + column.Name
		if n > 1 {
			folder += fmt.Sprint("_", n)
		}
	}
	return folder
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
