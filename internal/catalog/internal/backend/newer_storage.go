package backend

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/engine/extension"
	"github.com/lakectl/lakectl/internal/engine/newerfile"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/storage"
)

const moveAdvice = "move it to SQLite or PostgreSQL, which both can use. Stop the lake's writers, "

func errNewerStorage(location Location) *problem.Error {
	refusal := problem.New("the catalog %s was written by DuckDB 2.0 or later, in a storage version that lakectl's DuckDB %s cannot read",
		location, extension.DuckDBVersion)
	file, first, last := storage.Canonical(location.Path), "and", "the old one takes no more commits"
	if location.URL != "" {
		file = "./" + path.Base(location.String())
		first = "download the catalog to " + file + ", and"
		last = "delete the one at " + location.String() + ", which would go on taking commits"
	}
	return refusal.Hint("%s%s run this with that DuckDB's shell:\n%s\n"+
		"For PostgreSQL, end it with a postgres:// location. Point every client at the new catalog; %s.\n"+
		"%s is then a backup. Never attach it as a lake: it names the same data files.",
		moveAdvice, first, strings.Join(moveSteps(file, location.Schema), " &&\n"), last, file+backupSuffix)
}

const backupSuffix = ".duckdb2"

// moveSteps put the readable copy in the catalog's place before it is moved. The copy so owns the data path, and a client that
// still uses the old location finds a superseded catalog there: not a live one, nor a gap in which it would create a lake.
func moveSteps(file, schema string) []string {
	word := engine.ShellWord
	readable := file + ".copy"
	move := fmt.Sprintf("lakectl migrate catalog %s %s", remedy.Catalog, word(file))
	if schema != "main" {
		move += fmt.Sprintf(" %s %s", remedy.MetadataSchema, word(schema))
	}
	target := "sqlite:" + strings.TrimSuffix(file, filepath.Ext(file)) + ".sqlite"
	return []string{
		newerfile.CopyCommand(file, readable),
		"mv " + word(file) + " " + word(file+backupSuffix),
		"mv " + word(readable) + " " + word(file),
		fmt.Sprintf("%s %s %s", move, remedy.MoveTo, word(target)),
	}
}

// errNewerType has no steps to give, since a copy keeps the type.
func errNewerType(location Location) *problem.Error {
	return problem.New("the catalog %s has a column of a type that lakectl's DuckDB %s does not know, such as an inlined TIMESTAMPTZ_NS",
		location, extension.DuckDBVersion).Hint("maintain this lake with the DuckDB that wrote it, or install a newer lakectl")
}
