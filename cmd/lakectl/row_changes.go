package main

import (
	"context"
	"encoding/csv"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lakectl/lakectl/internal/history"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/resultset"
	"github.com/lakectl/lakectl/internal/ui"
)

// keyFlag names columns. It refuses to be empty, as an unset shell variable would leave it.
type keyFlag []string

func (f *keyFlag) Set(text string) error {
	names, err := csv.NewReader(strings.NewReader(text)).Read()
	if err != nil || slices.Contains(names, "") {
		return problem.Usage("it is not a list of columns").Hint("write it as id, or as day,id")
	}
	*f = append(*f, names...)
	return nil
}

func (f *keyFlag) String() string { return strings.Join(*f, ",") }

func (*keyFlag) Type() string { return "strings" }

func addKey(cmd *cobra.Command, key *[]string) {
	cmd.Flags().Var((*keyFlag)(key), "key", "the `COLUMNS` that tell which row is which (default the row id)")
}

func noteUnpaired(console *ui.Console, changes *history.RowChanges) {
	if changes.Replaced && len(changes.Key) == 0 {
		console.Note("Another table has taken the name %s, and its rows have new ids. --key pairs them with the old ones.", changes.Table)
	}
	if changes.RepeatedKeys > 0 {
		console.Note("The key is not unique: for %s of it, an update may show as a delete and an insert.",
			ui.Plural(changes.RepeatedKeys, "value"))
	}
}

// changePrinter writes the result of blame, or of a table's diff.
type changePrinter struct {
	console     *ui.Console
	changes     *history.RowChanges
	withCommits bool
}

// print gives JSON both versions whole, CSV a line for each value, and people a phrase. A terminal shows empty for no change at all.
func (p changePrinter) print(ctx context.Context, empty string) error {
	noteUnpaired(p.console, p.changes)
	var list *ui.Listing
	var add func(*ui.Listing, history.RowChange)
	switch p.console.Format {
	case ui.JSON, ui.JSONLines:
		list, add = p.listForScripts("changed", "old", "new"), p.addObject
	case ui.CSV, ui.TSV:
		list, add = p.listForScripts("column", "old", "new"), p.addValues
	default:
		list, add = p.listForPeople(), p.addPhrase
	}
	list.Data, list.Empty = true, empty
	anyUnattributed := false
	err := p.changes.Each(ctx, p.console.Format.IsJSON(), func(c history.RowChange) error {
		anyUnattributed = anyUnattributed || !c.Attributed
		add(list, c)
		return list.Err()
	})
	if err != nil {
		return err // JSON stays unclosed, so that no reader takes it for the whole result.
	}
	err = list.Close()
	if p.withCommits && anyUnattributed {
		p.console.Note("Not all of the history of %s is retained, so some versions have no known author.", p.changes.Table)
	}
	return err
}

func (p changePrinter) listForScripts(last ...string) *ui.Listing {
	var commit []string
	if p.withCommits {
		commit = []string{"snapshot_id", "time", "author", "message", "attributed"}
	}
	return p.console.List(slices.Concat(commit, []string{"rowid", "key", "change_type"}, last)...)
}

// cellsForScripts are those that come before the values.
func (p changePrinter) cellsForScripts(c history.RowChange) []any {
	var commit []any
	if p.withCommits {
		commit = []any{c.ID, c.Time, ui.Optional(c.Author), ui.Optional(c.Message), c.Attributed}
	}
	var key any
	switch {
	case len(p.changes.Key) == 0:
	case p.console.Format.IsJSON():
		key = p.object(latestVersion(c), p.changes.Key)
	default:
		key = p.keyText(c)
	}
	return append(commit, c.RowID, key, c.Type)
}

func (p changePrinter) addObject(list *ui.Listing, c history.RowChange) {
	changed := make([]string, len(c.Changed))
	for i, place := range c.Changed {
		changed[i] = p.changes.Columns[place].Name
	}
	list.Add(append(p.cellsForScripts(c), changed, p.object(c.Old, p.allPlaces()), p.object(c.New, p.allPlaces()))...)
}

// object has some of a version's values, or is nil without a version.
func (p changePrinter) object(version []resultset.Value, places []int) any {
	if version == nil {
		return nil
	}
	names, values := make([]string, len(places)), make([]any, len(places))
	for i, place := range places {
		names[i] = p.changes.Columns[place].Name
		if !version[place].Null {
			values[i] = ui.Encoded(version[place].Text)
		}
	}
	return ui.Object(names, values)
}

func (p changePrinter) addValues(list *ui.Listing, c history.RowChange) {
	places := c.Changed
	if c.Type != history.Update {
		places = p.allPlaces()
	}
	cell := func(version []resultset.Value, place int) any {
		switch {
		case version == nil || version[place].Null:
			return nil
		case p.changes.Columns[place].IsNumber():
			return ui.Number(version[place].Text)
		}
		return version[place].Text
	}
	for _, place := range places {
		list.Add(append(p.cellsForScripts(c), p.changes.Columns[place].Name, cell(c.Old, place), cell(c.New, place))...)
	}
}

func (p changePrinter) listForPeople() *ui.Listing {
	names := []string{"rowid", "change"}
	if len(p.changes.Key) > 0 {
		names[0] = strings.Join(textsAt(p.changes.Key, p.changes.DisplayName), ", ")
	}
	if p.withCommits {
		names = slices.Insert(names, 1, "snapshot", "time", "author", "message")
	}
	return p.console.List(names...)
}

func (p changePrinter) addPhrase(list *ui.Listing, c history.RowChange) {
	cells := []any{c.RowID}
	if len(p.changes.Key) > 0 {
		cells[0] = p.keyText(c)
	}
	switch {
	case p.withCommits && c.Attributed:
		cells = append(cells, c.ID, ui.Exact(c.Time), c.Author, c.Message)
	case p.withCommits:
		cells = append(cells, c.ID, ui.Exact(c.Time), "(unknown)", "(then or earlier)")
	}
	list.Add(append(cells, p.phrase(c))...)
}

func (p changePrinter) phrase(c history.RowChange) string {
	if c.Type == history.Update {
		return strings.Join(textsAt(c.Changed, func(i int) string {
			return fmt.Sprintf("%s: %s → %s", p.changes.DisplayName(i), spell(c.Old[i]), spell(c.New[i]))
		}), ", ")
	}
	verb := map[string]string{history.Insert: "inserted", history.Delete: "deleted", history.Earliest: "had"}[c.Type]
	values := textsAt(p.allPlaces(), func(i int) string { return p.changes.DisplayName(i) + "=" + spell(latestVersion(c)[i]) })
	return verb + " " + strings.Join(values, ", ")
}

func (p changePrinter) keyText(c history.RowChange) string {
	return strings.Join(textsAt(p.changes.Key, func(i int) string { return spell(latestVersion(c)[i]) }), ", ")
}

func (p changePrinter) allPlaces() []int {
	places := make([]int, len(p.changes.Columns))
	for i := range places {
		places[i] = i
	}
	return places
}

func textsAt(places []int, text func(place int) string) []string {
	texts := make([]string, len(places))
	for i, place := range places {
		texts[i] = text(place)
	}
	return texts
}

func latestVersion(c history.RowChange) []resultset.Value {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

// spell quotes only text that could otherwise be misread in a phrase.
func spell(v resultset.Value) string {
	if v.Null {
		return "NULL"
	}
	isNested := strings.HasPrefix(v.Text, "[") || strings.HasPrefix(v.Text, "{")
	misleads := v.Text == "" || v.Text == "NULL" || v.Text != strings.TrimSpace(v.Text) || strings.ContainsAny(v.Text, ",→'") && !isNested
	if misleads {
		return "'" + strings.ReplaceAll(v.Text, "'", "''") + "'"
	}
	return v.Text
}
