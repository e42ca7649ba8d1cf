package backend

import (
	"context"
	"fmt"
)

// Instance tells a catalog on a server from a dump of it that was restored under the same name. It is zero for other catalogs.
type Instance struct {
	// Cluster is shared by a server and its physical replicas. It is "" for a role that may not ask.
	Cluster string `json:"cluster,omitempty"`
	// Version is PostgreSQL's major version.
	Version int `json:"version,omitempty"`
	// Tables has the object ids of two tables, and Created the transaction that wrote a row of the lake's beginning.
	// A failover and pg_upgrade keep both. A restore assigns them anew.
	Tables  string `json:"tables,omitempty"`
	Created string `json:"created,omitempty"`
}

// Continues reports whether this is the catalog that was once the earlier one.
func (i Instance) Continues(earlier Instance) bool {
	if i.Tables != earlier.Tables {
		return false
	}
	clustersKnown := i.Cluster != "" && earlier.Cluster != ""
	if clustersKnown && i.Cluster == earlier.Cluster {
		return true
	}
	upgraded := i.Version > earlier.Version // pg_upgrade makes a new cluster
	return (upgraded || !clustersKnown) && i.Created == earlier.Created
}

// Probes are the tables and rows by whose ids on the server an [Instance] is told.
type Probes struct {
	// First and Keyed are made with the lake, the second with a primary key. Later is made after them.
	First, Keyed, Later string
	// FirstRow is a condition for a row of First that is written once, with the lake.
	FirstRow string
}

// Instance adds to [DB.Identity].
func (tx *Tx) Instance(ctx context.Context, probes Probes) (Instance, error) {
	switch server := tx.db.dialect.(type) {
	case postgres:
		return tx.postgresInstance(ctx, probes)
	case mySQL:
		var i Instance
		err := tx.Get(ctx, "FROM "+server.ownQuery("SHOW VARIABLES LIKE 'server_uuid'"), new(string), &i.Cluster)
		return i, err
	}
	return Instance{}, nil
}

func (tx *Tx) objectID(table string) string {
	return postgresText(tx.NativeTable(table)) + "::regclass::oid"
}

func (tx *Tx) postgresInstance(ctx context.Context, probes Probes) (Instance, error) {
	query := fmt.Sprintf(`
		SELECT current_setting('server_version_num')::int / 10000 AS version,
			%s || '/' || %s AS tables,
			(SELECT coalesce(min(xmin::text), '') FROM %s WHERE %s) AS created,
			EXISTS (SELECT FROM pg_proc WHERE proname = 'pg_control_system' AND has_function_privilege(oid, 'EXECUTE')) AS may_ask`,
		tx.objectID(probes.First), tx.objectID(probes.Keyed), tx.NativeTable(probes.First), probes.FirstRow)
	var i Instance
	var mayAsk bool
	if err := tx.Get(ctx, "FROM "+tx.Native(query), &i.Version, &i.Tables, &i.Created, &mayAsk); err != nil || !mayAsk {
		return i, err
	}
	err := tx.Get(ctx, "FROM "+tx.Native("SELECT system_identifier::text FROM pg_control_system()"), &i.Cluster)
	return i, err
}

// RestoredSince reports whether a PostgreSQL catalog was restored from a dump after the row of a table
// that has a value in a column was written. Without a value it reports whether it was restored at all.
//
// The extension makes each table with its primary key. A restore makes all tables, then loads the rows, and then adds the keys.
func (tx *Tx) RestoredSince(ctx context.Context, probes Probes, table, column, value string) (restored bool, err error) {
	if tx.db.Location.kind != Postgres {
		return false, nil
	}
	query := fmt.Sprintf("SELECT FROM pg_constraint c WHERE c.conrelid = %s AND c.contype = 'p' AND c.conindid > %s",
		tx.objectID(probes.Keyed), tx.objectID(probes.Later))
	if value != "" {
		query += fmt.Sprintf(" AND NOT EXISTS (SELECT FROM %s r WHERE r.%s = %s AND age(r.xmin) < age(c.xmin))",
			tx.NativeTable(table), column, postgresText(value))
	}
	err = tx.Get(ctx, "FROM "+tx.Native("SELECT EXISTS ("+query+") AS restored"), &restored)
	return restored, err
}
