package load

import (
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/definition"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/sqltext"
)

var dateParts = []string{"year", "month", "day", "hour"}

// planPartitions makes day(c) mean a date, as it does in Iceberg. To the extension it is
// the day of the month, and so puts the 14th of January and of February in one partition.
func (p *Plan) planPartitions() {
	if !p.CreatesTable || len(p.request.PartitionBy) == 0 {
		return
	}
	list := "keys(" + strings.Join(p.request.PartitionBy, "\n, ") + "\n)"
	given := sqltext.Arguments(sqltext.Scan(list))
	add := func(key string) {
		if !slices.Contains(p.partitionBy, key) {
			p.partitionBy = append(p.partitionBy, key)
		}
	}
	for _, tokens := range given {
		column, parts := p.datePartsOf(tokens)
		if len(parts) == 0 {
			add(list[tokens[0].Start:tokens[len(tokens)-1].End])
		}
		for _, part := range parts {
			add(part + "(" + column.ident() + ")")
		}
	}
	if len(p.partitionBy) > len(given) {
		keys := definition.Plain(strings.Join(p.partitionBy, ", "))
		p.note("%s is partitioned by %s, so that different dates stay apart", p.Table, keys)
	}
}

// datePartsOf returns the part of a date that a key takes, after all those that are coarser.
func (p *Plan) datePartsOf(key []sqltext.Token) (Column, []string) {
	if len(key) != 4 || !key[1].Is("(") {
		return Column{}, nil
	}
	finest := slices.Index(dateParts, engine.FoldName(key[0].Text))
	for _, column := range p.Columns {
		dated := column.Type == "DATE" || strings.HasPrefix(column.Type, "TIMESTAMP")
		if dated && engine.SameName(column.Name, key[2].Text) {
			return column, dateParts[:finest+1]
		}
	}
	return Column{}, nil
}
