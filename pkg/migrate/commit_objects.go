package migrate

import (
	"context"
	"strings"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
)

// createObjects runs each definition through the extension.
func (m *migration) createObjects(ctx context.Context) error {
	if !m.format().ExtensionAttaches() {
		err := m.copyObjects(ctx)
		if err != nil {
			m.failObjects(err)
		}
		return err
	}
	conn, err := m.session.AttachLake(ctx, catalog.LakeMode{})
	if err != nil {
		return err
	}
	makeInTurn(m.objects, "adapt its SQL, and run that with `lakectl exec`", func(object sourceObject) error {
		return guard.CommitSQL(ctx, m.session, conn, m.options.Author, object.message(), func() error { return object.create(ctx, conn) })
	})
	conn.Close()
	return m.session.Catalog.DetachLake(ctx)
}

// makeInTurn tries the objects again and again while that helps, since they may use each other. It fails the new ones that remain.
func makeInTurn(objects []sourceObject, hint string, create func(sourceObject) error) {
	failures := map[*outcome]error{}
	for pending := objects; len(pending) > 0; {
		var failed []sourceObject
		for _, object := range pending {
			failures[object.report] = create(object)
			if failures[object.report] != nil {
				failed = append(failed, object)
			}
		}
		if len(failed) == len(pending) {
			break
		}
		pending = failed
	}
	for report, err := range failures {
		if err != nil && report.Status != UpToDate {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			report.fail(problem.New("the %s cannot be made in the lake: %s", report.Kind, cause).Because(err).
				Hint("%s", hint))
		}
	}
}

func (o sourceObject) message() string { return "Import the " + o.Kind + " " + o.report.Name }

func (o sourceObject) create(ctx context.Context, conn *engine.Conn) error {
	if err := guard.CheckText("its definition", o.SQL, o.Comment); err != nil {
		return err
	}
	if err := conn.Exec(ctx, o.SQL); err != nil || o.Comment == "" {
		return err
	}
	return conn.Exec(ctx, "COMMENT ON VIEW "+engine.Ident(o.Schema, o.Name)+" IS "+engine.Literal(o.Comment))
}
