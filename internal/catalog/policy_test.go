package catalog

import (
	"errors"
	"testing"
	"time"

	"github.com/lakectl/lakectl/internal/problem"
)

func TestAValueComesFromTheCallerTheTableItsSchemaTheLakeOrTheDefault(t *testing.T) {
	const key = "target_file_size"
	table := Table{ID: 7, SchemaID: 3}
	options := []Option{
		{Key: key, Value: "999", Scope: TableScope, ScopeID: 3}, // another table, with the schema's id
		{Key: key, Value: "100"},
		{Key: key, Value: "200", Scope: SchemaScope, ScopeID: 3},
		{Key: key, Value: "300", Scope: TableScope, ScopeID: 7},
	}
	for given, want := range []int64{DefaultTargetSize, 100, 200, 300} {
		policy := Settings{Options: options[:given+1]}.Policy()
		if got, err := policy.Compaction(table); err != nil || got.TargetSize != want {
			t.Errorf("with %d options: %d, %v; want %d", given+1, got.TargetSize, err, want)
		}
		if got, _ := policy.With(Overrides{TargetSize: 400}).Compaction(table); got.TargetSize != 400 {
			t.Errorf("with %d options and an override: %d", given+1, got.TargetSize)
		}
	}
}

func TestTheLongestRetentionHoldsForTheLake(t *testing.T) {
	const day = 24 * time.Hour
	policy := Settings{Options: []Option{
		{Key: RetentionKey, Value: "7 days"},
		{Key: RetentionKey, Value: "30 days", Scope: TableScope, ScopeID: 1},
		{Key: RetentionKey, Value: "9 days", Scope: SchemaScope},
	}}.Policy()
	got, err := policy.Retention()
	if err != nil || *got.Lake != 7*day || *got.Longest != 30*day || got.LongestBy.Scope != TableScope {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, _ := policy.With(Overrides{Retention: new(day)}).Retention(); *got.Longest != day || got.LongestBy != nil {
		t.Errorf("with an override: %+v", got)
	}
}

func TestAnUnusableOptionStopsOnlyWhatGoesByIt(t *testing.T) {
	readers := map[string]func(Policy) error{
		RetentionKey:               func(p Policy) error { _, err := p.Retention(); return err },
		GraceKey:                   func(p Policy) error { _, err := p.Grace(); return err },
		"rewrite_delete_threshold": func(p Policy) error { _, err := p.Compaction(Table{}); return err },
	}
	for unusable := range readers {
		for key, read := range readers {
			err := read(Settings{Options: []Option{{Key: unusable, Value: "soon"}}}.Policy())
			if (err != nil) != (key == unusable) || errors.Is(err, problem.ErrUsage) {
				t.Errorf("reading %s while %s is unusable: %v", key, unusable, err)
			}
		}
	}
}
