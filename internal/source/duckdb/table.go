package duckdb

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/datafile"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/failure"
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/remedy"
	"github.com/lakectl/lakectl/internal/sqltext"
	"github.com/lakectl/lakectl/internal/storage"
	"github.com/lakectl/lakectl/internal/valuetext"
)

// rowsPerFile is forty of DuckDB's row groups.
const rowsPerFile = 40 * 122_880

type table struct {
	db                         database
	schema, name, comment, sql string
}

func (t *table) from() string { return engine.Ident(t.db.name, t.schema, t.name) }

// about is a condition on one of DuckDB's listings.
func (t *table) about() string {
	return "(database_name, schema_name, table_name) = (" + engine.Literals([]string{t.db.name, t.schema, t.name}) + ")"
}

func (t *table) Origin() foreign.Origin {
	identity := path.Base(t.db.path) + ":" + catalog.DisplayName(t.schema, t.name)
	return foreign.Origin{Format: "duckdb", Identity: identity, Location: t.db.path, Unmanaged: true, Copied: true}
}

// Read gives one version, named by a digest of the table, so that a later run replaces the rows only if they differ.
func (t *table) Read(ctx context.Context, request foreign.Request) (*foreign.Table, error) {
	ids, err := foreign.ParseIDs(request.After)
	if err != nil {
		return nil, err
	}
	out := &foreign.Table{ByName: true}
	out.Reference = foreign.ReferenceReader{
		Name: "DuckDB",
		From: func(context.Context, *engine.Conn, string) (string, error) { return t.from(), nil },
	}
	if out.Columns, err = t.columns(ctx, ids, out); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(out.Columns, isUnsupported) { // the importer words the refusal
		out.Versions = []foreign.Version{{Shape: &foreign.Shape{Columns: out.Columns}}}
		return out, nil
	}
	if err := t.noteConstraints(ctx, out); err != nil {
		return nil, err
	}
	chunks, err := t.chunks(ctx, out.Columns)
	if err != nil {
		return nil, err
	}
	shape := &foreign.Shape{Columns: out.Columns, Comment: t.comment}
	out.Memo = ids.Memo()
	out.Versions = []foreign.Version{{Shape: shape}}
	version, rough := t.versions(chunks)
	after := cmp.Or(request.After, &foreign.Position{Location: t.db.path})
	out.Unchanged = after.Version == version || after.Version == rough
	if err := t.checkSameSource(ctx, after, out.Unchanged); err != nil && !request.Resync {
		return nil, err
	}
	switch after.Version {
	case version:
		out.Additive = true
		return out, nil
	case rough:
		version = rough
	default:
		out.Versions = slices.Insert(out.Versions, 0, foreign.Version{ID: version, Time: time.Now(), Operation: "copy", Shape: shape})
	}
	var values []string
	for _, c := range foreign.ToCatalog(out.Columns) {
		values = append(values, "CAST("+engine.Ident(c.Name)+" AS "+c.SQLType()+") AS "+datafile.Name(c))
	}
	for _, c := range chunks {
		query := "SELECT " + strings.Join(values, ", ") + " FROM " + t.from()
		if !hidesRowID(out.Columns) {
			query += fmt.Sprintf(" WHERE rowid >= %d AND rowid < %d", c.index*rowsPerFile, (c.index+1)*rowsPerFile)
		}
		out.Files = append(out.Files, &foreign.File{
			Life: foreign.Life{End: foreign.Forever}, Key: fmt.Sprint(version, "/", c.index),
			Path: t.db.path, Rows: c.rows, Query: query, MayHaveChanged: out.Unchanged,
		})
	}
	return out, nil
}

// checkSameSource refuses a database of the same file name at another path, unless it has only moved.
func (t *table) checkSameSource(ctx context.Context, after *foreign.Position, unchanged bool) error {
	if storage.Canonical(after.Location) == storage.Canonical(t.db.path) {
		return nil
	}
	if _, err := t.db.env.Storage.Stat(ctx, after.Location); unchanged && failure.Of(err) == failure.NotFound {
		return nil
	}
	return problem.New("the lake's table of this name came from another database, %s", after.Location).Kind(problem.ErrConflict).
		Hint("choose another schema with %s; if it is the same database and has moved, pass %s", remedy.Schema, remedy.Resync)
}

// chunk is the rows of one file, and two digests of them.
type chunk struct {
	index, rows  int64
	exact, rough string
}

func hidesRowID(columns []foreign.Column) bool {
	return slices.ContainsFunc(columns, func(c foreign.Column) bool { return engine.SameName(c.Name, "rowid") })
}

func (t *table) chunks(ctx context.Context, columns []foreign.Column) ([]chunk, error) {
	part := fmt.Sprint("rowid // ", rowsPerFile)
	if hidesRowID(columns) {
		part = "0"
	}
	var exact []string
	for _, c := range foreign.ToCatalog(columns) {
		// Text is hashed as bytes, so that no collation hides a change of case.
		value := "CAST(" + engine.Ident(c.Name) + " AS " + c.SQLType() + ")"
		if c.Type == "varchar" {
			value = "encode(" + value + ")"
		}
		exact = append(exact, engine.Exact(value, c.SQLType()))
	}
	// A nested time is hashed as text, which must not depend on where lakectl runs.
	conn, err := t.db.env.DuckDB.Conn().Engine().Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.Exec(ctx, "SET TimeZone = 'UTC'"); err != nil {
		return nil, err
	}
	return engine.Collect(ctx, conn, `
		SELECT `+part+` AS _lakectl_part, count(*), sum(`+engine.RowHash(exact...)+`)::VARCHAR, sum(hash(hash(*COLUMNS(*))))::VARCHAR
		FROM `+t.from()+`
		GROUP BY 1
		ORDER BY 1`,
		func(c *chunk) []any { return []any{&c.index, &c.rows, &c.exact, &c.rough} })
}

// versions names the table's content. A ledger may hold the rough name, which is
// of DuckDB's own hash and misses some changes: then the rows themselves are compared.
func (t *table) versions(chunks []chunk) (exact, rough string) {
	name := func(digest func(chunk) string) string {
		parts := make([]string, len(chunks))
		for i, c := range chunks {
			parts[i] = fmt.Sprintf("{%d %d %s}", c.index, c.rows, digest(c))
		}
		return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, parts, t.sql)))
	}
	return name(func(c chunk) string { return "exact " + c.exact }), name(func(c chunk) string { return c.rough })
}

func (t *table) columns(ctx context.Context, ids foreign.IDs, out *foreign.Table) ([]foreign.Column, error) {
	type listed struct {
		foreign.Column
		kind, expression string
	}
	conn := t.db.env.DuckDB.Conn()
	all, err := engine.Collect(ctx, conn, `
		SELECT column_name, data_type, NOT is_nullable, coalesce(comment, ''), coalesce(column_default, '')
		FROM duckdb_columns()
		WHERE `+t.about()+`
		ORDER BY column_index`,
		func(c *listed) []any { return []any{&c.Name, &c.kind, &c.Required, &c.Comment, &c.expression} })
	if err != nil {
		return nil, err
	}
	columns := make([]foreign.Column, len(all))
	for i, c := range all {
		var p converter
		p.convert(&c.Column, sqltext.ParseType(c.kind), engine.Ident(c.Name), 0)
		if p.converted {
			out.Note("column %q of type %s becomes %s", c.Name, c.kind, foreign.ToCatalog([]foreign.Column{c.Column})[0].SQLType())
		}
		for _, limit := range p.limits {
			var lost bool
			if err := conn.Get(ctx, "SELECT coalesce(bool_or("+limit.exceeded+"), false) FROM "+t.from(), &lost); err != nil {
				return nil, err
			}
			if lost {
				return nil, problem.New("column %q holds %s, which a lake's Parquet files cannot", c.Name, limit.what).
					Hint("convert the column in the source, to VARCHAR say")
			}
		}
		if err := t.setDefault(ctx, &c.Column, c.expression, out); err != nil {
			return nil, err
		}
		columns[i] = c.Column
	}
	number(columns, ids, "")
	return columns, nil
}

func isUnsupported(c foreign.Column) bool {
	return c.Unsupported != "" || slices.ContainsFunc(c.Children, isUnsupported)
}

func number(columns []foreign.Column, ids foreign.IDs, parent string) {
	used := map[string]bool{}
	for i := range columns {
		c := &columns[i]
		key := parent + engine.Ident(strings.ToLower(c.Name))
		if used[key] { // such as über beside Über, which DuckDB tells apart
			key += engine.Ident(engine.FoldName(c.Name))
		}
		used[key] = true
		if c.Children != nil {
			key += c.Type
		}
		c.ID = ids.Of(key)
		number(c.Children, ids, key)
	}
}

// setDefault keeps a constant, or an expression that needs nothing of the source.
func (t *table) setDefault(ctx context.Context, c *foreign.Column, expression string, out *foreign.Table) error {
	if expression == "" || expression == "NULL" || c.Unsupported != "" {
		return nil
	}
	if t.isGenerated(c.Name) {
		out.Note("the generated column %q becomes a plain one, with its present values", c.Name)
		return nil
	}
	tokens := sqltext.Scan(expression)
	callsFunction := slices.ContainsFunc(tokens, func(token sqltext.Token) bool {
		return token.Is("(") || strings.HasPrefix(strings.ToLower(token.Text), "current_")
	})
	castsLiteral := len(tokens) > 3 && tokens[0].Is("CAST") && tokens[3].Is("AS") && !tokens[2].IsName()
	constant := !callsFunction || castsLiteral
	sqlType := foreign.ToCatalog([]foreign.Column{*c})[0].SQLType()
	// The lake's catalog has none of the source's sequences, types and macros.
	err := t.db.env.DuckDB.Conn().Get(ctx, fmt.Sprintf("SELECT CAST(%s AS %s)::VARCHAR", expression, sqlType), &c.Default)
	switch {
	case err != nil || c.Children != nil:
		c.Default.String, c.Default.Valid = "", false
		out.Note("column %q loses its default, %s", c.Name, expression)
	case !constant:
		c.Default, c.DefaultIsSQL = valuetext.Of(expression), true
	}
	return ctx.Err()
}

func (t *table) isGenerated(column string) bool {
	tokens := sqltext.Scan(t.sql)
	open := slices.IndexFunc(tokens, func(token sqltext.Token) bool { return token.Is("(") })
	isKeyword := func(token sqltext.Token) bool { return token.Is("GENERATED") }
	return open > 0 && slices.ContainsFunc(sqltext.Arguments(tokens[open-1:]), func(definition []sqltext.Token) bool {
		return definition[0].Text == column && slices.ContainsFunc(definition[1:], isKeyword)
	})
}

func (t *table) noteConstraints(ctx context.Context, out *foreign.Table) error {
	lost, err := engine.Column[string](ctx, t.db.env.DuckDB.Conn(),
		"SELECT constraint_text FROM duckdb_constraints() WHERE constraint_type <> 'NOT NULL' AND constraint_text <> '' AND "+t.about()+
			" UNION ALL SELECT 'the index ' || index_name FROM duckdb_indexes() WHERE "+t.about())
	for _, constraint := range lost {
		out.Note("%s is dropped, since DuckLake has no keys, checks or indexes", constraint)
	}
	if strings.Contains(t.sql, " COLLATE ") {
		out.Note("collations are dropped, so text compares byte by byte")
	}
	return err
}
