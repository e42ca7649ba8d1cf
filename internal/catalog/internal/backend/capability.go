package backend

import (
	"slices"

	"github.com/lakectl/lakectl/internal/problem"
)

// What a kind of database can do. The packages above ask these, and never for the kind.

// IsExclusive reports whether no other process can change the catalog while this one has it open.
func (l Location) IsExclusive() bool { return l.kind == DuckDB }

// IsServed reports whether a server has the catalog, so that several machines can write to it at once.
func (l Location) IsServed() bool { return l.kind != DuckDB && l.kind != SQLite }

// InlinesAsDuckDB reports whether the catalog keeps inlined values in DuckDB's own types.
func (l Location) InlinesAsDuckDB() bool {
	return l.kind == DuckDB || l.kind == Quack || l.kind == MotherDuck
}

// RenamesUnderClients reports whether a transaction can rename a table that other clients have attached.
func (l Location) RenamesUnderClients() bool {
	return l.kind == SQLite || l.kind == Postgres || l.kind == Quack
}

// CommitsEachStatement reports whether the extension changes schemas and formats there outside any transaction.
func (l Location) CommitsEachStatement() bool { return l.kind == Quack }

// TakesColumn reports whether a table may have a column of that name.
func (l Location) TakesColumn(name string) bool {
	const longestInPostgres = 63
	systemColumns := []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}
	return l.kind != Postgres || (len(name) <= longestInPostgres && !slices.Contains(systemColumns, name))
}

// CheckCommits refuses a catalog on which no snapshot can be added safely.
func (l Location) CheckCommits() error {
	if l.kind != MySQL {
		return nil
	}
	return problem.New("the DuckLake extension cannot keep writing to a MySQL catalog, so lakectl adds no snapshot to one").
		Hint("move it with `lakectl migrate catalog`, such as to PostgreSQL; until then queries, listings, `expire` and `cleanup` work")
}

// CheckRestorable refuses a kind of database to which no catalog can be copied.
func (l Location) CheckRestorable() error {
	switch l.kind {
	case DuckDB, SQLite, Postgres, Quack:
		return nil
	}
	return problem.Usage("a catalog cannot be copied to %s", l).Hint("choose DuckDB, SQLite, PostgreSQL, Quack or a bucket")
}
