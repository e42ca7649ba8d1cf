package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
)

// scanPlan is how a statement reads the lake, with views and macros resolved.
type scanPlan struct {
	// filters has an entry for each table, by its name without the schema.
	filters map[string][]string
	// joinKeys are the expressions by which joins probe.
	joinKeys []string
	// operators names every step.
	operators []string
	// aggregates and scanned are what it sums up, and the columns that its scans give.
	aggregates, scanned []string
}

// operator is a node of DuckDB's plan.
type operator struct {
	Name     string         `json:"name"`
	Children []operator     `json:"children"`
	Details  map[string]any `json:"extra_info"`
}

// explain knows no plan of a statement that is wrong, or that EXPLAIN does not take, such as a PIVOT.
// DuckDB plans again once it has the values of parameters, so they show in the filters as constants do.
func explain(ctx context.Context, conn *engine.Conn, statement string, args []any) (plan scanPlan, known bool, err error) {
	var documents []string
	err = conn.Select(ctx, "EXPLAIN (FORMAT json) "+statement, func(row engine.Row) error {
		var document string
		err := row.Scan(new(any), &document)
		documents = append(documents, document)
		return err
	}, args...)
	if FailedToBind(err) {
		return plan, false, nil
	}
	if err != nil {
		return plan, false, err
	}
	plan.filters = map[string][]string{}
	for _, document := range documents {
		var roots []operator
		if json.Unmarshal([]byte(document), &roots) != nil {
			return plan, false, nil //nolint:nilerr // full scans are right for any plan
		}
		plan.add(roots)
	}
	return plan, true, nil
}

func (p *scanPlan) add(operators []operator) {
	for _, o := range operators {
		name := strings.TrimSpace(o.Name)
		p.operators = append(p.operators, name)
		if name == catalog.ScanOperator {
			table := strings.Join(o.detail("Table"), "\n")
			p.filters[table] = append(p.filters[table], o.detail("Filters")...)
			p.scanned = append(p.scanned, o.detail("Projections")...)
		}
		p.aggregates = append(p.aggregates, o.detail("Aggregates")...)
		for _, condition := range o.detail("Conditions") {
			key, _, _ := strings.Cut(condition, " ")
			p.joinKeys = append(p.joinKeys, key)
		}
		p.add(o.Children)
	}
}

// detail has an entry for each line.
func (o operator) detail(name string) []string {
	var lines []string
	switch value := o.Details[name].(type) {
	case string:
		if value != "" {
			lines = append(lines, value)
		}
	case []any:
		for _, line := range value {
			lines = append(lines, fmt.Sprint(line))
		}
	}
	return lines
}

func (p *scanPlan) hasFilter() bool {
	for _, filters := range p.filters {
		if len(filters) > 0 {
			return true
		}
	}
	return false
}

// onlyCounts reports whether the statement asks nothing of the lake but how many rows whole tables have.
func (p *scanPlan) onlyCounts() bool {
	steps := []string{catalog.ScanOperator, "UNGROUPED_AGGREGATE", "PROJECTION", "UNION", "CROSS_PRODUCT", "DUMMY_SCAN"}
	doesMore := slices.ContainsFunc(p.operators, func(name string) bool { return !slices.Contains(steps, name) })
	return slices.Contains(p.aggregates, "count_star()") && len(p.scanned) == 0 && !p.hasFilter() && !doesMore
}
