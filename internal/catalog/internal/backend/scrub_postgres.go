package backend

import (
	"context"
	"fmt"
	"time"

	"github.com/lakectl/lakectl/internal/engine"
	"github.com/lakectl/lakectl/internal/problem"
)

// vacuumPostgres locks one table at a time, for as long as it takes to copy it.
func (db *DB) vacuumPostgres(ctx context.Context, tables []string) error {
	var relations []string
	var sampled bool
	for _, table := range tables {
		relation := db.dialect.nativeTable(table)
		had, err := db.resample(ctx, table)
		if err != nil {
			return problem.During("renew the statistics of "+table, err)
		}
		relations, sampled = append(relations, relation), sampled || had
	}
	if err := db.awaitOlderTransactions(ctx); err != nil {
		return err
	}
	for _, relation := range relations {
		rewritten, err := db.vacuumFull(ctx, relation)
		if err != nil {
			return err
		}
		if !rewritten {
			return problem.New("this role may not write the table %s anew", relation).
				Hint("run the command again as the role that owns the catalog's tables")
		}
	}
	if !sampled {
		return nil
	}
	// Only the database's owner may. For any other role the old samples stay until the server reuses their space.
	_, err := db.vacuumFull(ctx, "pg_catalog.pg_statistic")
	return err
}

// outside runs a statement that PostgreSQL refuses in a transaction.
func (db *DB) outside(ctx context.Context, statement string) error {
	return db.conn.Exec(ctx, "CALL postgres_execute('"+Database+"', "+engine.Literal(statement)+", use_transaction = false)")
}

// resample replaces the values that the planner has sampled from a table, and reports whether it had any.
func (db *DB) resample(ctx context.Context, table string) (had bool, _ error) {
	relation := db.dialect.nativeTable(table)
	query := fmt.Sprintf(`
		SELECT coalesce(string_agg(format('ALTER %%I TYPE %%s', a.attname, format_type(atttypid, atttypmod)), ', '), '') AS retype,
		       EXISTS (SELECT FROM %s) AS filled
		FROM pg_stats s JOIN pg_attribute a ON attrelid = %s::regclass AND a.attname = s.attname
		WHERE schemaname = %s AND tablename = %s`,
		relation, engine.Literal(relation), engine.Literal(db.Location.Schema), engine.Literal(table))
	var retype string
	var filled bool
	if err := db.conn.Get(ctx, "FROM "+db.dialect.nativeQuery(query), &retype, &filled); err != nil || retype == "" {
		return false, err
	}
	if filled {
		return true, db.outside(ctx, "ANALYZE "+relation)
	}
	// ANALYZE leaves the samples of a table that has become empty. Giving a column its own type drops them.
	return true, db.outside(ctx, "ALTER TABLE "+relation+" "+retype)
}

// awaitOlderTransactions waits for all that can still see a deleted row, since a vacuum keeps it for them.
func (db *DB) awaitOlderTransactions(ctx context.Context) error {
	var mark int64
	if err := db.conn.Get(ctx, "FROM "+db.dialect.nativeQuery("SELECT txid_snapshot_xmax(txid_current_snapshot())"), &mark); err != nil {
		return err
	}
	query := "FROM " + db.dialect.nativeQuery(fmt.Sprintf(`
		SELECT txid_snapshot_xmin(txid_current_snapshot()) < %d OR EXISTS (
			SELECT FROM (SELECT backend_xmin AS held FROM pg_stat_activity WHERE datname = current_database() OR datname IS NULL
			             UNION ALL SELECT xmin FROM pg_replication_slots) oldest
			WHERE age(held) > age('%d'::xid)) AS waiting`, mark, mark%(1<<32)))
	for deadline := time.Now().Add(ScrubTimeout); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		var waiting bool
		if err := db.conn.Get(ctx, query, &waiting); err != nil || !waiting {
			return err
		}
	}
	return errOldTransaction()
}

// vacuumFull reports whether the table has a new file. PostgreSQL only warns a role that does not own it.
func (db *DB) vacuumFull(ctx context.Context, relation string) (rewritten bool, _ error) {
	query := "FROM " + db.dialect.nativeQuery("SELECT pg_relation_filenode("+engine.Literal(relation)+")::bigint")
	var before, after int64
	if err := db.conn.Get(ctx, query, &before); err != nil {
		return false, err
	}
	if err := db.outside(ctx, "VACUUM FULL "+relation); err != nil {
		return false, problem.During("vacuum "+relation, err)
	}
	err := db.conn.Get(ctx, query, &after)
	return before != after, err
}
