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
	"github.com/lakectl/lakectl/internal/foreign"
	"github.com/lakectl/lakectl/internal/problem"
	"github.com/lakectl/lakectl/internal/sqltext"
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
	return foreign.Origin{Format: "duckdb", Identity: identity, Location: t.db.path, Loose: true, Copied: true}
}

// Read gives one version, named by a digest of the table, so that a later run replaces the rows only if they differ.
func (t *table) Read(ctx context.Context, request foreign.Request) (*foreign.Table, error) {
	ids, err := foreign.ParseIDs(request.After)
	if err != nil {
		return nil, err
	}
	out := &foreign.Table{ByName: true, Judge: foreign.Judge{Name: "DuckDB", From: func(context.Context, *engine.Conn, string) (string, error) { return t.from(), nil }}}
	if out.Columns, err = t.columns(ctx, ids, out); err != nil {
		return nil, err
	}
	if err := t.noteConstraints(ctx, out); err != nil {
		return nil, err
	}
	part := fmt.Sprint("rowid // ", rowsPerFile)
	if slices.ContainsFunc(out.Columns, func(c foreign.Column) bool { return strings.EqualFold(c.Name, "rowid") }) {
		part = ""
	}
	type chunk struct {
		index, rows int64
		digest      string
	}
	chunks, err := engine.Collect(ctx, t.db.lake.Catalog.Conn(),
		"SELECT "+cmp.Or(part, "0")+" AS _lakectl_part, count(*), sum(hash(hash(*COLUMNS(*))))::VARCHAR FROM "+t.from()+" GROUP BY 1 ORDER BY 1",
		func(c *chunk) []any { return []any{&c.index, &c.rows, &c.digest} })
	if err != nil {
		return nil, err
	}
	shape := &foreign.Shape{Columns: out.Columns, Comment: t.comment}
	version := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, chunks, t.sql)))
	out.Memo, out.Versions = ids.Memo(), []foreign.Version{{Shape: shape}}
	if out.Unchanged = request.After != nil && request.After.Version == version; out.Unchanged {
		return out, nil
	}
	out.Versions = slices.Insert(out.Versions, 0, foreign.Version{ID: version, Time: time.Now(), Operation: "copy", Shape: shape})
	var values []string
	for _, c := range foreign.Lake(out.Columns) {
		values = append(values, "CAST("+engine.Ident(c.Name)+" AS "+c.SQLType()+") AS "+datafile.Name(c))
	}
	for _, c := range chunks {
		query := "SELECT " + strings.Join(values, ", ") + " FROM " + t.from()
		if part != "" {
			query += fmt.Sprintf(" WHERE rowid >= %d AND rowid < %d", c.index*rowsPerFile, (c.index+1)*rowsPerFile)
		}
		out.Files = append(out.Files, &foreign.File{
			Life: foreign.Life{End: foreign.Forever}, Key: fmt.Sprint(version, "/", c.index), Path: t.db.path, Rows: c.rows, Query: query,
		})
	}
	return out, nil
}

func (t *table) columns(ctx context.Context, ids foreign.IDs, out *foreign.Table) ([]foreign.Column, error) {
	type listed struct {
		foreign.Column
		kind, expression string
	}
	conn := t.db.lake.Catalog.Conn()
	all, err := engine.Collect(ctx, conn,
		"SELECT column_name, data_type, NOT is_nullable, coalesce(comment, ''), coalesce(column_default, '') FROM duckdb_columns() WHERE "+t.about()+" ORDER BY column_index",
		func(c *listed) []any { return []any{&c.Name, &c.kind, &c.Required, &c.Comment, &c.expression} })
	if err != nil {
		return nil, err
	}
	columns := make([]foreign.Column, len(all))
	for i, c := range all {
		var p converter
		p.convert(&c.Column, sqltext.ParseType(c.kind), engine.Ident(c.Name), 0)
		number(&c.Column, ids, "")
		if p.converted {
			out.Note("column %q of type %s becomes %s", c.Name, c.kind, foreign.Lake([]foreign.Column{c.Column})[0].SQLType())
		}
		for _, limit := range p.limits {
			var lost bool
			if err := conn.Get(ctx, "SELECT coalesce(bool_or("+limit.exceeded+"), false) FROM "+t.from(), &lost); err != nil {
				return nil, err
			} else if lost {
				return nil, problem.New("column %q holds %s, which a lake's Parquet files cannot", c.Name, limit.what).Hint("convert the column in the source, to VARCHAR say")
			}
		}
		if err := t.setDefault(ctx, &c.Column, c.expression, out); err != nil {
			return nil, err
		}
		columns[i] = c.Column
	}
	return columns, nil
}

func number(c *foreign.Column, ids foreign.IDs, parent string) {
	key := parent + engine.Ident(strings.ToLower(c.Name))
	if c.Children != nil {
		key += c.Type
	}
	c.ID = ids.Of(key)
	for i := range c.Children {
		number(&c.Children[i], ids, key)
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
	constant := !slices.ContainsFunc(tokens, func(token sqltext.Token) bool {
		return token.Is("(") || strings.HasPrefix(strings.ToLower(token.Text), "current_")
	}) ||
		tokens[0].Is("CAST") && len(tokens) > 3 && tokens[3].Is("AS") && !tokens[2].IsName()
	// The lake's catalog has none of the source's sequences, types and macros.
	err := t.db.lake.Catalog.Conn().Get(ctx, fmt.Sprintf("SELECT CAST(%s AS %s)::VARCHAR", expression, foreign.Lake([]foreign.Column{*c})[0].SQLType()), &c.Default)
	switch {
	case err != nil || c.Children != nil:
		c.Default.String, c.Default.Valid = "", false
		out.Note("column %q loses its default, %s", c.Name, expression)
	case !constant:
		c.Default, c.DefaultIsSQL = foreign.Text(expression), true
	}
	return ctx.Err()
}

func (t *table) isGenerated(column string) bool {
	tokens := sqltext.Scan(t.sql)
	open := slices.IndexFunc(tokens, func(token sqltext.Token) bool { return token.Is("(") })
	return open > 0 && slices.ContainsFunc(sqltext.Arguments(tokens[open-1:]), func(definition []sqltext.Token) bool {
		return definition[0].Text == column && slices.ContainsFunc(definition[1:], func(token sqltext.Token) bool { return token.Is("GENERATED") })
	})
}

func (t *table) noteConstraints(ctx context.Context, out *foreign.Table) error {
	lost, err := engine.Column[string](ctx, t.db.lake.Catalog.Conn(),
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
