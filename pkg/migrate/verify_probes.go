package migrate

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/footer"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/pkg/migrate/internal/binding"
)

// probe is a question to each file's rows, and what follows from a yes.
type probe struct {
	// aggregate is SQL for a BOOLEAN over a file's rows. It may use what [probes.stated] gives.
	aggregate string
	found     func(f *sourceFile, yes bool)
}

// probes are those of one scan.
type probes struct {
	files []*sourceFile
	all   []probe
}

// stated returns SQL for what is claimed of the file at hand, as a value of a type.
func (p *probes) stated(sqlType string, claim func(*sourceFile) sql.NullString) string {
	texts := make([]*string, len(p.files))
	for i, f := range p.files {
		if text := catalog.StorableBound(claim(f)); text.Valid {
			texts[i] = &text.String
		}
	}
	list, _ := json.Marshal(texts) // strings cannot fail
	return fmt.Sprintf(`TRY_CAST(from_json(%s, '["VARCHAR"]')[file + 1] AS %s)`, engine.Literal(string(list)), sqlType)
}

func (p *probes) run(ctx context.Context, conn *engine.Conn, from string) error {
	if len(p.all) == 0 {
		return nil
	}
	answers := make([]string, len(p.all))
	for i, probe := range p.all {
		answers[i] = probe.aggregate
	}
	return conn.Select(ctx, "SELECT file, ["+strings.Join(answers, ", ")+"] FROM "+from+" GROUP BY file", func(row engine.Row) error {
		var file int
		var answers []any
		if err := row.Scan(&file, &answers); err != nil {
			return err
		}
		for i, answer := range answers {
			p.all[i].found(p.files[file], answer == true)
		}
		return nil
	})
}

// addNaN looks for NaN wherever DuckDB pushes filters down: in a column, and in a struct's fields.
func (p *probes) addNaN(c foreign.Column, value string, topLevel bool) {
	if c.Type == "struct" {
		for i, field := range c.Children {
			p.addNaN(field, fmt.Sprintf("struct_extract_at(%s, %d)", value, i+1), false)
		}
	}
	if footer.Family(c.Type) != "float" {
		return
	}
	p.all = append(p.all, probe{"bool_or(isnan(" + value + "))", func(f *sourceFile, yes bool) {
		if topLevel {
			f.setNaN(c, yes)
		} else if yes {
			f.rewrite = cmp.Or(f.rewrite, fmt.Sprintf(hiddenNaN, c.Name))
		}
	}})
}

// claimed is [probes.stated] for a part of a column's statistics.
func (p *probes) claimed(c foreign.Column, sqlType string, part func(*catalog.ColumnStats) sql.NullString) string {
	return p.stated(sqlType, func(f *sourceFile) sql.NullString {
		if stats := f.statsOf(c.ID); stats != nil {
			return part(stats)
		}
		return sql.NullString{}
	})
}

// bounds returns SQL that sets the least and the greatest of a column's values against the stated ones, by two operators.
// ok is false if no file states any.
func (p *probes) bounds(c foreign.Column, value, ofMin, ofMax string) (low, high string, ok bool) {
	if !slices.ContainsFunc(p.files, func(f *sourceFile) bool { return f.statsOf(c.ID) != nil && f.statsOf(c.ID).Min.Valid }) {
		return "", "", false
	}
	if footer.Family(c.Type) == "float" {
		value = "if(isnan(" + value + "), NULL, " + value + ")"
	}
	statedMin := p.claimed(c, binding.SQLType(c), func(s *catalog.ColumnStats) sql.NullString { return s.Min })
	statedMax := p.claimed(c, binding.SQLType(c), func(s *catalog.ColumnStats) sql.NullString { return s.Max })
	return "min(" + value + ") " + ofMin + " " + statedMin, "max(" + value + ") " + ofMax + " " + statedMax, true
}

func (p *probes) addBounds(c foreign.Column, value string) {
	if p.files[0].statsOf(c.ID) == nil {
		return
	}
	wrong := "count(" + value + ") <> " + p.claimed(c, "BIGINT", func(s *catalog.ColumnStats) sql.NullString {
		return sql.NullString{String: fmt.Sprint(s.Values.V), Valid: s.Values.Valid}
	})
	if below, above, ok := p.bounds(c, value, "<", ">"); ok {
		wrong += " OR " + below + " OR " + above
	}
	p.all = append(p.all, probe{wrong, func(f *sourceFile, yes bool) {
		if yes {
			f.rewrite = cmp.Or(f.rewrite, fmt.Sprintf("their statistics of %q do not agree with their rows", c.Name))
		}
	}})
}

// addExactness finds out whether each bound is a value of its file, whatever the footer says or leaves unsaid.
func (p *probes) addExactness(c foreign.Column, value string) {
	isMin, isMax, ok := p.bounds(c, value, "=", "=")
	if !ok {
		return
	}
	record := func(flagOf func(*catalog.ColumnStats) *sql.NullBool) func(*sourceFile, bool) {
		return func(f *sourceFile, yes bool) {
			if stats := f.statsOf(c.ID); stats != nil {
				*flagOf(stats) = sql.NullBool{Bool: yes, Valid: true}
			}
		}
	}
	p.all = append(p.all,
		probe{isMin, record(func(s *catalog.ColumnStats) *sql.NullBool { return &s.MinExact })},
		probe{isMax, record(func(s *catalog.ColumnStats) *sql.NullBool { return &s.MaxExact })})
}

// addBuckets finds the files whose rows are not all in the stated bucket, which equality filters would skip.
func (p *probes) addBuckets(c foreign.Column, value string) {
	for i, key := range p.files[0].Partition {
		if key.ColumnID != c.ID || !key.IsBucket() {
			continue
		}
		bucket := key.BucketOf(value)
		found := "list(DISTINCT " + bucket + ") FILTER (" + value + " IS NOT NULL)"
		stated := p.stated("INTEGER", func(f *sourceFile) sql.NullString { return f.PartitionValues[i] })
		elsewhere := fmt.Sprintf("%[1]s IS NOT NULL AND %[1]s IS DISTINCT FROM [%[2]s]", found, stated)
		p.all = append(p.all, probe{elsewhere, func(f *sourceFile, yes bool) {
			f.misplaced = f.misplaced || yes
		}})
	}
}

func isEpoch(key catalog.PartitionKey) bool { return strings.HasPrefix(key.Transform, "epoch_") }

// addEpochs finds the files whose rows are not all in the stated unit of time. Early Iceberg writers were off by one before 1970.
func (p *probes) addEpochs(c foreign.Column, value string) {
	for i, key := range p.files[0].Partition {
		if key.ColumnID != c.ID || !isEpoch(key) {
			continue
		}
		unitOf := func(moment string) string {
			return datafile.UnitsSince1970(strings.TrimPrefix(key.Transform, "epoch_"), catalog.Column{Type: c.Type}, moment)
		}
		stated := p.stated("BIGINT", func(f *sourceFile) sql.NullString { return f.PartitionValues[i] })
		elsewhere := fmt.Sprintf("count(%s) <> if(%s IS NULL, 0, count(*)) OR %s IS DISTINCT FROM %[2]s OR %[4]s IS DISTINCT FROM %[2]s",
			value, stated, unitOf("min("+value+")"), unitOf("max("+value+")"))
		p.all = append(p.all, probe{elsewhere, func(f *sourceFile, yes bool) { f.misplaced = f.misplaced || yes }})
	}
}
