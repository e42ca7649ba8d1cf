"""Tries commits.py. A plain cursor is the rival, and the judge."""

import contextlib
import tempfile
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import duckdb

from commits import Cursor, Lake


class CommitsTest(unittest.TestCase):
    journal_mode = "WAL"

    def setUp(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.plain = self.enterContext(duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}))
        options = f"DATA_PATH '{folder}/data', META_JOURNAL_MODE '{self.journal_mode}'"
        self.plain.execute(f"ATTACH 'ducklake:sqlite:{folder}/lake.sqlite' AS lake ({options})")
        self.plain.execute("CREATE TABLE lake.t (id INTEGER); CREATE TABLE lake.other (id INTEGER)")
        self.cursor = Cursor(self.plain.cursor(), Lake("me", lambda sql: (sql.split()[0], None), one_writer=True))

    def rows(self, query: str) -> Any:
        return self.plain.execute(query).fetchall()

    def assert_threads_all_commit(self) -> None:
        def write(n: int) -> None:
            cursor = self.cursor.cursor()
            cursor.execute("BEGIN; FROM lake.other").fetchall()
            cursor.execute("INSERT INTO lake.t VALUES (?)", [n])
            cursor.execute("COMMIT")

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(write, range(4)))
        self.assertEqual(self.rows("FROM lake.t ORDER BY id"), [(0,), (1,), (2,), (3,)])


class WithoutWriteAheadLog(CommitsTest):
    journal_mode = "DELETE"

    def test_threads_take_turns(self) -> None:
        self.assert_threads_all_commit()


class WithWriteAheadLog(CommitsTest):
    def test_threads_take_turns(self) -> None:
        self.assert_threads_all_commit()

    def test_a_write_outside_a_transaction_keeps_its_result(self) -> None:
        script = "SELECT 'ü;' -- ;\n; WITH new AS (FROM range(3)) INSERT INTO lake.t FROM new; -- the end"
        self.assertEqual(self.cursor.execute(script).fetchall(), [(3,)])
        self.assertEqual(self.rows("SELECT author, commit_message FROM lake.snapshots()")[-1], ("me", "WITH"))

    def test_a_lost_transaction_is_committed_once(self) -> None:
        self.cursor.execute("BEGIN; INSERT INTO lake.t VALUES (1); FROM lake.t").fetchall()
        self.plain.execute("INSERT INTO lake.other VALUES (5)")
        self.cursor.execute("COMMIT")
        self.assertEqual(self.rows("FROM lake.t"), [(1,)])

    def test_a_transaction_whose_reads_have_changed_fails(self) -> None:
        self.cursor.execute("BEGIN; INSERT INTO lake.t VALUES (1); SELECT count(*) FROM lake.other").fetchall()
        self.plain.execute("INSERT INTO lake.other VALUES (5)")
        with self.assertRaisesRegex(duckdb.Error, "another writer changed"):
            self.cursor.execute("COMMIT")
        self.cursor.execute("INSERT INTO lake.t VALUES (2)")
        self.assertEqual(self.rows("FROM lake.t"), [(2,)])

    def test_a_slow_write_gets_past_a_busy_rival(self) -> None:
        done = threading.Event()

        def rival() -> None:
            cursor = self.plain.cursor()
            while not done.wait(0.1):
                with contextlib.suppress(duckdb.Error):
                    cursor.execute("INSERT INTO lake.other VALUES (5)")

        with ThreadPoolExecutor(1) as threads:
            threads.submit(rival)
            try:
                self.cursor.execute("INSERT INTO lake.t SELECT 1 WHERE sleep_ms(600) IS NULL")
            finally:
                done.set()
        self.assertEqual(self.rows("FROM lake.t"), [(1,)])


class SideBySide(unittest.TestCase):
    def test_tables_are_made_in_their_own_schema(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        plain = self.enterContext(duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}))
        plain.execute(f"ATTACH 'ducklake:{folder}/lake.ducklake' AS lake; CREATE SCHEMA lake.marts")
        first = Cursor(plain, Lake("me", lambda _: ("Build", None), one_writer=False))
        together = threading.Barrier(4, timeout=60)

        def build(thread: int) -> None:
            cursor = first.cursor()
            for turn in range(5):
                together.wait()
                cursor.execute(f"BEGIN; CREATE TABLE lake.marts.t{thread}_{turn} AS FROM range(50); SELECT sleep_ms(20); COMMIT")

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(build, range(4)))
        schemas = plain.execute("SELECT schema_name, count(*) FROM duckdb_tables() WHERE database_name = 'lake' GROUP BY ALL")
        self.assertEqual(schemas.fetchall(), [("marts", 20)])
