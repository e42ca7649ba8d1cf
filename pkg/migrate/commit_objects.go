package migrate

import (
	"context"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
)

// createObjects runs each definition through the extension, again and again while that helps: they may use each other.
func (m *migration) createObjects(ctx context.Context) error {
	conn, err := m.session.AttachLake(ctx, catalog.LakeMode{})
	if err != nil {
		return err
	}
	failures := map[*outcome]error{}
	for pending := m.objects; len(pending) > 0; {
		var failed []sourceObject
		for _, object := range pending {
			failures[object.report] = m.createObject(ctx, conn, object)
			if failures[object.report] != nil {
				failed = append(failed, object)
			}
		}
		if len(failed) == len(pending) {
			break
		}
		pending = failed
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

func (m *migration) createObject(ctx context.Context, conn *engine.Conn, object sourceObject) error {
	message := "Import the " + object.Kind + " " + object.report.Name
	return guard.CommitSQL(ctx, m.session, conn, m.options.Author, message, func() error {
		if err := guard.CheckText("its definition", object.SQL, object.Comment); err != nil {
			return err
		}
		if err := conn.Exec(ctx, object.SQL); err != nil || object.Comment == "" {
			return err
		}
		return conn.Exec(ctx, "COMMENT ON VIEW "+engine.Ident(object.Schema, object.Name)+" IS "+engine.Literal(object.Comment))
	})
}
