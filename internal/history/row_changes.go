package history

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/resultset"
)

// RowChanges are the changes of a table's rows, each old version beside its new one. They must be closed.
type RowChanges struct {
	Table string `json:"table"`
	From  int64  `json:"from"`
	To    int64  `json:"to"`
	// SchemaChanges say how the table's definition differs between the two ends.
	SchemaChanges []string `json:"schema_changes"`
	// RepeatedKeys counts the keys that several differing rows have, so that some of them could not be paired.
	RepeatedKeys int64 `json:"repeated_keys"`
	// Columns are those that the table has at the end, and Key the places of the key's among them.
	Columns []resultset.Column `json:"-"`
	Key     []int              `json:"-"`
	// Replaced means that another table has taken the name between the two ends.
	Replaced bool `json:"-"`

	w *workspace
	// versions is a table with the columns, and snapshot, identity, owner, rowID, added and attributed.
	versions string
	// commits has one for each snapshot among the versions of a blame.
	commits map[int64]Commit
	// truncated means that a blame cannot see what came before From.
	truncated bool
}

// The types of a [RowChange].
const (
	Insert = "insert"
	Update = "update"
	Delete = "delete"
	// Earliest is a row as it is at the oldest snapshot that can be read.
	Earliest = "earliest"
)

// RowChange is one row before and after a change.
type RowChange struct {
	// Commit is of the first retained snapshot that shows the change. Unless Attributed,
	// an expired one may have made it, and there is no author or message.
	Commit
	Attributed bool
	Type       string
	// RowID is that of the new version, if there is one.
	RowID int64
	// Old and New have a value for each column, or are nil.
	Old, New []resultset.Value
	// Changed has the places of the columns in which an update's versions differ.
	Changed []int
}

// Close frees what has been staged.
func (r *RowChanges) Close() { r.w.close() }

// DisplayName is that of the column at a place, as users would type it.
func (r *RowChanges) DisplayName(place int) string { return catalog.DisplayName(r.Columns[place].Name) }

// pairs is a FROM item with one row for each change, whose versions are old and new.
func (r *RowChanges) pairs() string {
	// Where a key is in several rows, only a row id can tell which of them belong together.
	sameKey := "OVER (PARTITION BY " + snapshot + ", " + identity + ")"
	onePair := fmt.Sprintf("count(*) FILTER (%[1]s) %[2]s = 1 AND count(*) FILTER (NOT %[1]s) %[2]s = 1", added, sameKey)
	side := fmt.Sprintf("FROM (SELECT *, if(%s, '', %s || ':' || %s) AS %s FROM %s) WHERE ", onePair, owner, rowID, partner, r.versions)
	return fmt.Sprintf("(%[1]s NOT %[2]s) old FULL JOIN (%[1]s %[2]s) new USING (%[3]s, %[4]s, %[5]s)",
		side, added, snapshot, identity, partner)
}

const (
	partner = "_lakectl_partner"
	hasOld  = "old." + added + " IS NOT NULL"
	hasNew  = "new." + added + " IS NOT NULL"
)

// differs is SQL for whether an update has changed a column.
func differs(c resultset.Column) string {
	text := func(side string) string {
		return "row(" + exactValue(side+"."+engine.Ident(c.Name), c.Type) + ")::VARCHAR"
	}
	return "(" + hasOld + " AND " + hasNew + " AND " + text("old") + " <> " + text("new") + ")"
}

// Count sums up the changes, and for each column the updates that changed it.
func (r *RowChanges) Count(ctx context.Context) (c Counts, byColumn []int64, err error) {
	byColumn = make([]int64, len(r.Columns))
	targets := []any{&c.Inserted, &c.Updated, &c.Deleted}
	for i := range byColumn {
		targets = append(targets, &byColumn[i])
	}
	perColumn := each(r.Columns, func(c resultset.Column) string { return "count(*) FILTER " + differs(c) })
	query := fmt.Sprintf("SELECT count(*) FILTER (NOT %[1]s), count(*) FILTER (%[1]s AND %[2]s), count(*) FILTER (NOT %[2]s), %s FROM %s",
		hasOld, hasNew, perColumn, r.pairs())
	err = r.w.conn.Get(ctx, query, targets...)
	return c, byColumn, err
}

// Each streams the changes, row by row and each row's oldest first. Values are JSON documents, or else DuckDB's text.
func (r *RowChanges) Each(ctx context.Context, asJSON bool, visit func(RowChange) error) error {
	either := func(column string) string { return "if(" + hasNew + ", new." + column + ", old." + column + ")" }
	values := func(side string) string {
		return each(r.Columns, func(c resultset.Column) string { return side + "." + engine.Ident(c.Name) })
	}
	changed := each(r.Columns, func(c resultset.Column) string { return differs(c) + "::INTEGER" })
	var order []string
	for _, i := range r.Key {
		order = append(order, either(engine.Ident(r.Columns[i].Name)))
	}
	if len(order) > 0 {
		order = append(order, snapshot, hasNew)
	}
	order = append(order, either(owner), either(rowID), snapshot, hasNew)
	query := `
		SELECT ` + snapshot + `, ` + either(rowID) + `, ` + hasOld + `, ` + hasNew + `,
		       coalesce(old.` + attributed + `, true) AND coalesce(new.` + attributed + `, true), concat(` + changed + `),
		       ` + values("old") + `, ` + values("new") + `
		FROM ` + r.pairs() + `
		ORDER BY ` + strings.Join(order, ", ")
	return resultset.Stream(ctx, r.w.conn, query, changeSink{r, asJSON, visit})
}

// changeSink reads the rows of the query in [RowChanges.Each].
type changeSink struct {
	changes *RowChanges
	asJSON  bool
	visit   func(RowChange) error
}

func (s changeSink) JSON() bool { return s.asJSON }

func (changeSink) Columns([]resultset.Column) error { return nil }

func (s changeSink) Row(row []resultset.Value) error {
	id, _ := strconv.ParseInt(row[0].Text, 10, 64) // DuckDB's own text for an integer, as is the next
	c := RowChange{Commit: s.changes.commits[id], Attributed: row[4].Text == "true"}
	c.RowID, _ = strconv.ParseInt(row[1].Text, 10, 64)
	if !c.Attributed {
		c.Author, c.Message = "", ""
	}
	for i, mark := range strings.Trim(row[5].Text, `"`) {
		if mark == '1' {
			c.Changed = append(c.Changed, i)
		}
	}
	values := slices.Clone(row[6:])
	before, after := values[:len(values)/2], values[len(values)/2:]
	switch went, came := row[2].Text == "true", row[3].Text == "true"; {
	case went && came:
		c.Type, c.Old, c.New = Update, before, after
	case went:
		c.Type, c.Old = Delete, before
	case s.changes.truncated && id == s.changes.From:
		c.Type, c.New = Earliest, after
	default:
		c.Type, c.New = Insert, after
	}
	return s.visit(c)
}
