package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lakectl/lakectl/internal/laketest"
)

// TestDuckLakePyTwins has ducklakepy write a random history to two lakes, of which lakectl maintains one.
// A seed gives the same history on both formats, but for what 1.0 lacks. LAKECTL_SEED repeats one.
func TestDuckLakePyTwins(t *testing.T) {
	t.Parallel()
	if seed, err := strconv.ParseUint(os.Getenv("LAKECTL_SEED"), 10, 64); err == nil {
		playOnBothFormats(t, seed, pySoakTurns)
		return
	}
	playInPython(t, "1.1", 2, 12)
}

const pySoakTurns = 30

func TestSoakDuckLakePyTwins(t *testing.T) {
	laketest.Soak(t)
	for seed := range uint64(cmp.Or(*histories, 40)) {
		playOnBothFormats(t, 100+seed, pySoakTurns)
	}
}

func playOnBothFormats(t *testing.T, seed uint64, turns int) {
	playInPython(t, "1.0", seed, turns)
	playInPython(t, "1.1", seed, turns)
}

func playInPython(t *testing.T, version string, seed uint64, turns int) {
	t.Run(fmt.Sprint(version, "/", seed), func(t *testing.T) {
		t.Parallel()
		j := newJudged(t, laketest.PyKinds[(seed+1)%2], version, "encrypted="+pythonBool(seed%5 == 0))
		j.untouched = laketest.NewPyLake(t, laketest.NewPlace(t, laketest.KindSQLite), version)
		// These warn of a plain DuckDB's faults: with files older than a table's buckets, and with bare deletion vectors.
		j.findings = []string{"wrong_buckets"}
		if version == "1.0" {
			j.findings = append(j.findings, "deletion_vectors")
		}
		s := &pyStory{Rand: rand.New(rand.NewPCG(seed, 0)), old: version == "1.0"}
		j.write(s.begin())
		for range turns {
			j.write(s.next())
			if s.IntN(7) == 0 {
				j.maintainAtRandom(s)
			}
		}
		j.lakectl(append([]string{"checkpoint", "--delete-threshold", "0"}, noGrace...)...)
		j.verify()
		j.ownMaintenance()
	})
}

func (j *judged) maintainAtRandom(s *pyStory) {
	threshold := []string{"--delete-threshold", draw(s, "0", "0.3", "0.95")}
	command := draw(s, []string{"flush"}, append([]string{"compact"}, threshold...), nil,
		slices.Concat([]string{"checkpoint"}, threshold, noGrace),
		slices.Concat([]string{"checkpoint", "--retain", "0s", "--keep-last", fmt.Sprint(1 + s.IntN(6))}, threshold, noGrace))
	if command == nil {
		j.ownMaintenance()
		return
	}
	j.lakectl(command...)
	j.verify()
}

func pythonBool(value bool) string { return map[bool]string{true: "True", false: "False"}[value] }

// pyType is a type as python/writing.py takes it, with values as Python writes them.
type pyType struct {
	spec   string
	values []string
	wider  string
	// former stands in for it in format 1.0.
	former string
}

const pyMoments = "-1, 0, 1577934000123456, -31622400000001, 86399999999"

var pyTypes = []pyType{
	{spec: `"int32"`, values: []string{"-2147483648", "0", "7", "2147483647"}, wider: `"int64"`},
	{spec: `"int64"`, values: []string{"-1", "3", "2**62"}},
	{spec: `"float64"`, values: []string{"-1.5", "0.1", "1e300"}},
	{spec: `"varchar"`, values: []string{`""`, `"it's"`, `"é" * 200 + "z"`, `"a" * 300`, `"z" * 257`}},
	{spec: `"date"`, values: []string{"-1", "0", "18263", "-366"}},
	{spec: `"timestamp"`, values: strings.Split(pyMoments, ", ")},
	{spec: `"timestamptz"`, values: strings.Split(pyMoments, ", ")},
	{spec: `"timestamp_ns"`, values: []string{"-1", "0", "1577934000123456789", "-86400 * 10**9 - 1"}},
	{spec: `"null"`, wider: `"varchar"`, former: `"varchar"`},
	{spec: `{"a": "int32", "n": "null"}`, values: []string{`{"a": 1}`, `{"a": -5}`, `{}`}, former: `{"a": "int32", "n": "int32"}`},
	{spec: `["varchar"]`, values: []string{"[]", `["x", None]`, `["y" * 300]`}},
}

func (t pyType) isTime() bool { return t.spec == `"date"` || strings.HasPrefix(t.spec, `"timestamp`) }

type pyColumn struct {
	name string
	pyType
	// fixed means that a partitioning or a sort order has named it, or that it has no bounds.
	fixed bool
}

type pyTable struct {
	name    string
	columns []*pyColumn
}

// pyStory writes a history. No choice depends on the format.
type pyStory struct {
	*rand.Rand
	old            bool
	tables         []*pyTable
	nextID, serial int
}

func draw[T any](s *pyStory, from ...T) T { return from[s.IntN(len(from))] }

// either gives what format 1.1 has, or its stand-in.
func (s *pyStory) either(present, former string) string {
	if s.old {
		return cmp.Or(former, present)
	}
	return present
}

func (s *pyStory) begin() string {
	return "for schema in ('a', " + s.either(`'a.b'`, `'a_b'`) + `, '"a.b"'): lake.create_namespace(schema)` + "\n" +
		"lake.set_option('write_deletion_vectors', " + pythonBool(s.IntN(2) == 0) + ")\n" + s.create()
}

func (s *pyStory) next() string {
	t := draw(s, s.tables...)
	turns := slices.Concat(
		slices.Repeat([]func(*pyTable) string{s.insert}, 7), slices.Repeat([]func(*pyTable) string{s.delete}, 4),
		[]func(*pyTable) string{s.update, s.update, s.partition, s.partition, s.sort, s.skipBounds, s.promote, s.alter, s.alter, s.replace})
	if code := draw(s, turns...)(t); code != "" {
		return code
	}
	return s.insert(t)
}

func (s *pyStory) column(t *pyTable) *pyColumn {
	s.serial++
	name := draw(s, "row_id", "begin_snapshot", "end_snapshot", "c")
	name = s.either(name, "my_"+name)
	if slices.ContainsFunc(t.columns, func(c *pyColumn) bool { return c.name == name }) {
		name += strconv.Itoa(s.serial)
	}
	return &pyColumn{name: name, pyType: draw(s, pyTypes...)}
}

func (s *pyStory) create() string {
	s.serial++
	t := &pyTable{name: fmt.Sprint(draw(s, "main", s.either("a.b", "a_b"), `"a.b"`), ".t", s.serial)}
	arguments := []string{strconv.Quote(t.name), `id="int64"`}
	for range 2 + s.IntN(3) {
		c := s.column(t)
		t.columns = append(t.columns, c)
		arguments = append(arguments, c.name+"="+s.either(c.spec, c.former))
	}
	s.tables = append(s.tables, t)
	return "create(" + strings.Join(arguments, ", ") + ")\n" + s.insert(t)
}

// replace adds a second table, or drops one of two.
func (s *pyStory) replace(t *pyTable) string {
	if len(s.tables) == 1 {
		return s.create()
	}
	s.tables = slices.DeleteFunc(s.tables, func(other *pyTable) bool { return other == t })
	return fmt.Sprintf("lake.drop_table(%q)", t.name)
}

func (s *pyStory) insert(t *pyTable) string {
	rows := 1 + s.IntN(6)
	arguments := []string{strconv.Quote(t.name), pythonBool(s.IntN(2) == 0), fmt.Sprintf("id=range(%d, %d)", s.nextID, s.nextID+rows)}
	s.nextID += rows
	for _, c := range t.columns {
		values := make([]string, rows)
		for i := range values {
			values[i] = draw(s, append([]string{"None"}, c.values...)...)
		}
		arguments = append(arguments, c.name+"=["+strings.Join(values, ", ")+"]")
	}
	return "append(" + strings.Join(arguments, ", ") + ")"
}

func (s *pyStory) someRows() string {
	step := 2 + s.IntN(5)
	return fmt.Sprintf(`col("id").isin(range(%d, %d, %d))`, s.IntN(step), s.nextID+step, step)
}

func (s *pyStory) delete(t *pyTable) string {
	return fmt.Sprintf("lake.delete_from_table(table(%q), %s, inline_threshold=%d)", t.name, s.someRows(), draw(s, 0, 0, 10))
}

func (s *pyStory) update(t *pyTable) string {
	return fmt.Sprintf("lake.update_table(table(%q), %s, {%q: None}, inline_threshold=%d)",
		t.name, s.someRows(), draw(s, t.columns...).name, draw(s, 0, 10))
}

func (s *pyStory) partition(t *pyTable) string {
	var keys []string
	for _, c := range t.columns {
		if unit := draw(s, "year", "month", "day", "hour"); c.isTime() && len(keys) < 2 && (unit != "hour" || c.spec != `"date"`) {
			c.fixed = true
			keys = append(keys, fmt.Sprintf("by.%s(%q)", s.either("epoch_"+unit, unit), c.name))
		}
	}
	if keys == nil {
		keys = []string{`by.bucket("id", 2)`}
	}
	return fmt.Sprintf("table(%q).set_partitioning(%s)", t.name, strings.Join(keys, ", "))
}

func (s *pyStory) sort(t *pyTable) string {
	return fmt.Sprintf(`table(%q).set_sort_order("id")`, t.name)
}

func (s *pyStory) skipBounds(t *pyTable) string {
	c := draw(s, t.columns...)
	if c.isTime() {
		return "" // a partition key must keep its bounds
	}
	c.fixed = true
	return fmt.Sprintf("table(%q).set_option('skip_stats_columns', %q)", t.name, c.name)
}

func (s *pyStory) promote(t *pyTable) string {
	at := slices.IndexFunc(t.columns, func(c *pyColumn) bool { return c.wider != "" })
	if at < 0 {
		return ""
	}
	c := t.columns[at]
	already := s.either(c.spec, c.former) == c.wider
	c.pyType = pyTypes[slices.IndexFunc(pyTypes, func(other pyType) bool { return other.spec == c.wider })]
	if already {
		return "pass"
	}
	return changeColumns(t, fmt.Sprintf("set_column_type(%q, type_of(%s))", c.name, c.spec))
}

func (s *pyStory) alter(t *pyTable) string {
	old, added := t.columns[0], s.column(t)
	switch s.IntN(3) {
	case 0:
		if !old.fixed && len(t.columns) > 1 {
			t.columns = t.columns[1:]
			return changeColumns(t, fmt.Sprintf("drop_column(%q)", old.name))
		}
	case 1:
		defer func() { old.name = added.name }()
		return changeColumns(t, fmt.Sprintf("rename_column(%q, %q)", old.name, added.name))
	}
	t.columns = append(t.columns, added)
	return changeColumns(t, fmt.Sprintf("add_column(%q, type_of(%s))", added.name, s.either(added.spec, added.former)))
}

func changeColumns(t *pyTable, change string) string {
	return fmt.Sprintf("table(%q).update_schema().%s.commit()", t.name, change)
}
