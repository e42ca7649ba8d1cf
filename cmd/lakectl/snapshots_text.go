package main

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/ui"
	"github.com/lakectl/lakectl/pkg/ducklake"
)

// changesOnScreen is how many changes of one snapshot, or details of one change, a terminal's list spells out.
const changesOnScreen = 3

// withUpdates gives the rows that were updated a change of their own, and leaves the others to the delete and the insert.
func withUpdates(changes []ducklake.Change) []ducklake.Change {
	var told []ducklake.Change
	updates := map[string]int{}
	for _, c := range changes {
		if c.Updated == 0 {
			told = append(told, c)
			continue
		}
		at, seen := updates[c.Object]
		if !seen {
			at, updates[c.Object] = len(told), len(told)
			told = append(told, ducklake.Change{Kind: "updated", Object: c.Object, Rows: new(c.Updated), Matches: c.Matches})
		}
		switch {
		case c.Rows == nil:
			told[at].Details = append(told[at].Details, "may have "+c.Kind+" others")
		case *c.Rows > c.Updated:
			c.Rows = new(*c.Rows - c.Updated)
			told = append(told, c)
		}
	}
	return told
}

// snapshotText tells all that a snapshot did.
func snapshotText(s ducklake.Snapshot) string { return changesText(s, withUpdates(s.Changes)) }

// snapshotSummary tells it in a few lines, and reports whether that leaves anything out.
func snapshotSummary(s ducklake.Snapshot) (text string, shortened bool) {
	changes := withUpdates(s.Changes)
	if len(changes) > changesOnScreen {
		changes = sumUpByKind(changes)
	}
	for i, c := range changes {
		if more := len(c.Details) - changesOnScreen; more > 1 {
			changes[i].Details = append(slices.Clone(c.Details[:changesOnScreen]), fmt.Sprintf("and %d more", more))
		}
	}
	text = changesText(s, changes)
	return text, text != snapshotText(s)
}

// sumUpByKind makes one change of all of a kind. It leaves apart a few to the tables that were asked for.
func sumUpByKind(changes []ducklake.Change) []ducklake.Change {
	summed := slices.DeleteFunc(slices.Clone(changes), func(c ducklake.Change) bool { return !c.Matches })
	if len(summed) > changesOnScreen {
		summed = nil
	}
	anyApart := len(summed) > 0
	var kinds []string
	byKind := map[string][]ducklake.Change{}
	for _, c := range changes {
		if anyApart && c.Matches {
			continue
		}
		if byKind[c.Kind] == nil {
			kinds = append(kinds, c.Kind)
		}
		byKind[c.Kind] = append(byKind[c.Kind], c)
	}
	for _, kind := range kinds {
		summed = append(summed, sumUp(byKind[kind], anyApart))
	}
	return summed
}

func sumUp(alike []ducklake.Change, others bool) ducklake.Change {
	if len(alike) == 1 {
		return alike[0]
	}
	verb, noun, named := strings.Cut(alike[0].Kind, "_")
	if !named {
		noun = "table"
	}
	if others {
		noun = "other " + noun
	}
	sum := ducklake.Change{Kind: verb, Object: ui.Plural(len(alike), noun), Rows: new(int64)}
	for _, c := range alike {
		if c.Rows == nil || sum.Rows == nil {
			sum.Rows = nil
		} else {
			*sum.Rows += *c.Rows
		}
		if c.Kind == "updated" { // Its details say what the count may leave out.
			sum.Details = append(sum.Details, c.Details...)
		}
	}
	sum.Details = slices.Compact(slices.Sorted(slices.Values(sum.Details)))
	return sum
}

func changesText(s ducklake.Snapshot, changes []ducklake.Change) string {
	var phrases []string
	if len(s.Reverts) > 0 {
		phrases = append(phrases, "reverted "+revertedText(s))
	}
	for _, c := range changes {
		phrase := strings.ReplaceAll(c.Kind, "_", " ")
		if c.Rows != nil {
			phrase += " " + ui.Plural(*c.Rows, "row")
		}
		link := map[string]string{"inserted": " into", "deleted": " from", "updated": " in", "erased": " rows of"}[c.Kind]
		phrase += link + " " + c.Object
		if len(c.Details) > 0 {
			phrase += " (" + strings.Join(c.Details, ", ") + ")"
		}
		phrases = append(phrases, phrase)
	}
	switch len(s.Loaded) {
	case 0:
	case 1:
		phrases = append(phrases, "loaded "+path.Base(s.Loaded[0].Path))
	default:
		phrases = append(phrases, "loaded "+ui.Plural(len(s.Loaded), "file"))
	}
	return strings.Join(phrases, "; ")
}

func loadedPaths(s ducklake.Snapshot) string {
	paths := make([]string, len(s.Loaded))
	for i, file := range s.Loaded {
		paths[i] = file.Path
	}
	return strings.Join(paths, ", ")
}

// writeLoadedFiles gives each digest a line, as a table would break it at 80 columns.
func writeLoadedFiles(t *ui.Text, files []ducklake.LoadedFile) {
	for _, file := range files {
		t.Line("")
		t.Fields("loaded", file.Path, "sheet", file.Sheet, "size", ui.Bytes(file.Size), "sha256", file.SHA256)
	}
}

// revertedText names what a snapshot undid, or is "".
func revertedText(s ducklake.Snapshot) string {
	names := make([]string, len(s.Reverts))
	for i, id := range s.Reverts {
		names[i] = fmt.Sprint("snapshot ", id)
	}
	if s.PartialRevert {
		return "part of " + strings.Join(names, ", ")
	}
	return strings.Join(names, ", ")
}
