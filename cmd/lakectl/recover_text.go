package main

import (
	"slices"
	"strings"

	"github.com/lakectl/lakectl/cmd/internal/cli"
	"github.com/lakectl/lakectl/internal/check"
	"github.com/lakectl/lakectl/internal/lifecycle"
	"github.com/lakectl/lakectl/internal/ui"
)

// newerOnScreen bounds how many files of one kind a terminal shows.
const newerOnScreen = 5

// newerKinds says what each kind of file means to the reader, the most pressing first.
var newerKinds = []struct {
	kind    lifecycle.FileKind
	meaning string
}{
	{lifecycle.NewRows, "with new rows"},
	{lifecycle.SomeNewRows, "from maintenance, with some new rows"},
	{lifecycle.Unexamined, "that could not be examined"},
	{lifecycle.Encrypted, "whose keys were lost with the catalog"},
	{lifecycle.ChangedRows, "with updated or rewritten rows; such updates are not loaded"},
	{lifecycle.Deletes, "with deletes, which are not applied"},
	{lifecycle.RepeatedRows, "with nothing but rows that are elsewhere too"},
	{lifecycle.Incomplete, "left incomplete, and so never committed"},
	{lifecycle.Older, "from before the backup, and not loaded"},
}

func (r *recoverResult) write(t *ui.Text, forPerson, dryRun bool) {
	verb := tense(dryRun, "Would recover", "Recovered")
	t.Good("%s the catalog at snapshot %d: %s.", verb, r.SnapshotID, cli.DescribeContents(r.Contents))
	t.Fields("backup", r.Backup, "made", ui.Exact(r.BackupTime), "to", r.To, "data path", r.DataPath)
	if r.MissingFiles > 0 {
		t.Bad("The data path lacks %s of the backup.", ui.Plural(r.MissingFiles, "file"))
	}
	if r.Check != nil && r.Check.Sound {
		t.Good("The lake is sound: %s checked.", ui.Plural(r.Check.FilesChecked, "file"))
	} else if r.Check != nil {
		errors := slices.DeleteFunc(slices.Clone(r.Check.Findings), func(f check.Finding) bool { return f.Severity != check.Error })
		t.Bad("The check has %s, such as: %s", ui.Plural(len(errors), "finding"), errors[0].Problem)
	}
	t.Line("Later commits are lost, except for rows that reached a data file.")
	r.writeNewer(t, forPerson, dryRun)
	if len(r.NextSteps) > 0 {
		t.Heading("Next steps")
	}
	for _, step := range r.NextSteps {
		t.Line("%s", step.Reason)
		t.Command(step.Command)
	}
}

func (r *recoverResult) writeNewer(t *ui.Text, forPerson, dryRun bool) {
	if len(r.NewerFiles) == 0 {
		t.Line("No data file was written after the backup.")
		return
	}
	t.Heading("Files that the backup does not know, %s from cleanup", tense(dryRun, "to be held", "held"))
	for _, group := range newerKinds {
		files := slices.DeleteFunc(slices.Clone(r.NewerFiles), func(f *lifecycle.NewerFile) bool { return f.Kind != group.kind })
		if len(files) > 0 {
			t.Line("%s %s:", ui.Plural(len(files), "file"), group.meaning)
		}
		for i, file := range files {
			if forPerson && i == newerOnScreen {
				t.Line("  and %v more; --json lists them all", ui.Count(len(files)-i))
				break
			}
			t.Command(strings.TrimPrefix(file.Path, r.DataPath))
		}
	}
	if len(r.Loads) == 0 {
		return
	}
	t.Heading("Rows that can be loaded")
	for _, load := range r.Loads {
		if load.Creates {
			t.Line("%s into the new table %s, as the backup has none with their columns", ui.Plural(load.Rows, "row"), load.Table)
		} else {
			t.Line("%s into %s", ui.Plural(load.Rows, "row"), load.Table)
		}
	}
	if r.LoadScript == nil && !dryRun {
		t.Line("Give this to `lakectl exec`:")
		t.Verbatim(r.SQL)
	}
}
