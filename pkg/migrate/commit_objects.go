package migrate

import (
	"context"
	"slices"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
)

// define runs each definition through the extension, again and again while that helps: they may use each other.
func (m *migration) define(ctx context.Context) error {
	conn, err := m.session.AttachLake(ctx, catalog.LakeMode{})
	if err != nil {
		return err
	}
	failures := map[*outcome]error{}
	for pending, before := m.definitions, 0; len(pending) != before; {
		before = len(pending)
		pending = slices.DeleteFunc(pending, func(d sourceObject) bool {
			message := "Import the " + d.Kind + " " + d.report.Name
			failures[d.report] = guard.CommitSQL(ctx, m.session, conn, m.options.Author, message, func() error {
				if err := guard.CheckText("its definition", d.SQL, d.Comment); err != nil {
					return err
				}
				if err := conn.Exec(ctx, d.SQL); err != nil || d.Comment == "" {
					return err
				}
				return conn.Exec(ctx, "COMMENT ON VIEW "+engine.Ident(d.Schema, d.Name)+" IS "+engine.Literal(d.Comment))
			})
			return failures[d.report] == nil
		})
	}
	conn.Close()
	for report, err := range failures {
		if err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			report.fail(problem.New("the %s cannot be made in the lake: %s", report.Kind, cause).Because(err).
				Hint("adapt its SQL, and run that with `lakectl exec`"))
		}
	}
	return m.session.Catalog.DetachLake(ctx)
}
