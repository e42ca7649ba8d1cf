package migrate

import (
	"context"
	"slices"

	"github.com/lakectl/lakectl/internal/catalog"
	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/guard"
	"github.com/lakectl/lakectl/internal/problem"
)

// draftedObject is a source's object with the rows that the extension has made of it. A schema needs none.
type draftedObject struct {
	sourceObject
	draft catalog.Draft
}

// copyObjects is [migration.createObjects] for a lake that the extension cannot write.
// It makes them in a lake in memory, and one commit copies their rows.
func (m *migration) copyObjects(ctx context.Context) error {
	drafted, err := m.draftObjects(ctx)
	if err != nil {
		return err
	}
	var made []int64
	var taken []*outcome
	_, err = m.session.Catalog.Commit(ctx, func(c *catalog.Commit) error {
		made, taken = nil, nil
		view := &lakeView{}
		if err := view.readNames(ctx, c.Tx); err != nil {
			return err
		}
		if err := view.readMacros(ctx, c.Tx); err != nil {
			return err
		}
		for _, object := range drafted {
			if view.has(object.Definition) {
				taken = append(taken, object.report)
				continue
			}
			made = append(made, c.Begin(catalog.SnapshotInfo{Author: m.options.Author, Message: object.message()}).ID)
			schema := m.ensureSchema(c, view, catalog.SchemaOf(object.Schema))
			if err := c.Definitions().CreateFromDraft(ctx, schema, object.Name, object.draft); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, report := range taken {
		if report.Kind != "schema" { // which is as good as the source's
			report.fail(problem.New("another client has just taken the name of this %s", report.Kind).
				Hint("drop or rename that one, and run again").Kind(problem.ErrConflict))
		}
	}
	guard.FinishCommits(ctx, m.session, made...)
	return nil
}

// draftObjects returns the objects that the extension can make beside empty likenesses of the source's tables. It fails the others.
func (m *migration) draftObjects(ctx context.Context) ([]draftedObject, error) {
	conn, err := m.session.Engine.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	lake, err := catalog.AttachScratchLake(ctx, conn, false)
	if err != nil {
		return nil, err
	}
	defer lake.Detach()
	defer func() { _ = conn.Exec(context.WithoutCancel(ctx), "USE memory") }() // or it could not be detached
	if err := m.furnish(ctx, conn, lake); err != nil {
		return nil, err
	}
	// Those of earlier runs are made too, since the new ones may use them.
	const hint = "adapt its SQL in the source and run again, or make it with a client that writes this format"
	makeInTurn(slices.Concat(m.keptObjects, m.objects), hint, func(object sourceObject) error {
		return conn.Transaction(ctx, func() error { return object.create(ctx, conn) })
	})
	var drafted []draftedObject
	for _, object := range m.objects {
		if object.report.Status == Failed {
			continue
		}
		draft, err := lake.Draft(ctx, object.Kind, object.Schema, object.Name)
		if err != nil {
			return nil, err
		}
		drafted = append(drafted, draftedObject{object, draft})
	}
	return drafted, ctx.Err()
}

// furnish gives a scratch lake the schemas and tables that the source's definitions may name, and makes it the connection's default.
func (m *migration) furnish(ctx context.Context, conn *engine.Conn, lake *catalog.ScratchLake) error {
	if err := lake.Use(ctx); err != nil {
		return err
	}
	return conn.Transaction(ctx, func() error {
		for _, object := range slices.Concat(m.keptObjects, m.objects) {
			if err := conn.Exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+engine.Ident(object.Schema)); err != nil {
				return err
			}
		}
		for _, j := range m.jobs {
			if err := lake.AddEmptyTable(ctx, j.table, j.presentColumns()); err != nil {
				return err
			}
		}
		return nil
	})
}
