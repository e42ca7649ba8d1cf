"""Gives each commit to the lake an author and a message, and runs a transaction again if it loses to another writer.

DuckLake takes a message only inside a transaction, and never tries a locked SQLite catalog again.
"""

import contextlib
import getpass
import itertools
import os
import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import duckdb

RETRY_SECONDS = 300
LONGEST_PAUSE_SECONDS = 1

# After each of these errors it is certain that nothing was committed.
LOST_RACE = re.compile(r"database is locked|Transaction conflict|Exceeded the maximum retry count")

LOAD_DEFINITIONS = "SELECT count(*) FROM duckdb_schemas()"
TAKE_WRITE_LOCK = "FROM sqlite_query('__ducklake_metadata_lake', 'UPDATE ducklake_metadata SET value = value WHERE 0 RETURNING NULL')"

BEGINS = {"BEGIN", "START"}
COMMITS = {"COMMIT", "END"}
ROLLBACKS = {"ROLLBACK", "ABORT"}
WRITES = {"ALTER", "CALL", "COMMENT", "COPY", "CREATE", "DELETE", "DROP", "IMPORT", "INSERT", "MERGE", "TRUNCATE", "UPDATE"}


@dataclass
class Lake:
    """What the cursors of one process share."""

    author: str | None
    # Gives the message and the extra info of a transaction, from its first statement that writes.
    describe: Callable[[str], tuple[str, str | None]]
    # A commit to SQLite fails if any other was made since its transaction began. So threads take turns to write.
    one_writer: bool
    turn: threading.Lock = field(default_factory=threading.Lock)
    writing_thread: int | None = None
    # Held wherever the extension may load the lake's definitions. If two threads load one version at once, the second frees the
    # copy that the first still uses, whose commit then fails or puts its table in another schema.
    loading: contextlib.AbstractContextManager[Any] = field(default_factory=threading.RLock)


@dataclass
class Statement:
    sql: str
    # The same without the comments before it.
    body: str

    def keyword(self) -> str:
        return re.split(r"\W", self.body, maxsplit=1)[0].upper()


def split(script: str) -> Iterator[Statement]:
    text = script.encode()  # The offsets of tokens count bytes.
    start, first_token = 0, None
    for offset, _ in [*duckdb.tokenize(script), (len(text), None)]:
        if text[offset : offset + 1] not in (b";", b""):
            first_token = offset if first_token is None else first_token
            continue
        if first_token is not None:
            yield Statement(text[start:offset].decode(), text[first_token:offset].decode())
        start, first_token = offset + 1, None


class Rows:
    """The result of a statement, kept because the COMMIT after it would replace it."""

    def __init__(self, cursor: Any) -> None:
        self.description = cursor.description
        self._rows: Iterator[Any] = iter(cursor.fetchall())

    def fetchone(self) -> Any:
        return next(self._rows, None)

    def fetchmany(self, size: int = 1) -> list[Any]:
        return list(itertools.islice(self._rows, size))

    def fetchall(self) -> list[Any]:
        return list(self._rows)


class Cursor:
    """A DuckDB cursor whose every write is in a transaction that has a message."""

    rowcount = -1  # as DuckDB's always is

    def __init__(self, cursor: Any, lake: Lake) -> None:
        self._cursor = cursor
        self._lake = lake
        self._result = cursor
        # The steps of the open transaction, or None outside one.
        self._steps: list[Callable[[], Any]] | None = None
        self._repeatable = True
        self._writing = False
        # The transaction was rolled back here, and the caller has yet to end it.
        self._abandoned = False
        self._has_turn = False
        self._interrupted = threading.Event()

    def __getattr__(self, name: str) -> Any:
        self._repeatable = False  # What the caller does with it is not among the steps.
        attribute = getattr(self._cursor, name)
        if not callable(attribute):
            return attribute

        def call(*args: Any, **keywords: Any) -> Any:
            with self._while_loading():
                return attribute(*args, **keywords)

        return call

    @property
    def description(self) -> Any:
        return self._result.description

    def cursor(self) -> "Cursor":
        return Cursor(self._cursor.cursor(), self._lake)

    def execute(self, query: str, parameters: Any = None) -> "Cursor":
        self._interrupted.clear()
        self._result = self._cursor
        statements = list(split(query)) or [Statement(query, "")]
        for statement in statements[:-1]:
            self._execute(statement, None)
        self._execute(statements[-1], parameters)
        return self

    def fetchone(self) -> Any:
        return self._fetch(lambda: self._result.fetchone())

    def fetchmany(self, size: int = 1) -> Any:
        return self._fetch(lambda: self._result.fetchmany(size))

    def fetchall(self) -> Any:
        return self._fetch(lambda: self._result.fetchall())

    def begin(self) -> None:
        if self._steps is not None:
            raise duckdb.TransactionException("cannot start a transaction within a transaction")
        self._run(self._begin)
        self._steps, self._repeatable = [], True

    def commit(self) -> None:
        if self._steps is None:
            return
        try:
            self._run(self._commit)
        finally:
            self._end()

    def rollback(self) -> None:
        self._undo()
        self._end()

    def interrupt(self) -> None:
        self._interrupted.set()
        self._cursor.interrupt()

    def close(self) -> None:
        self._cursor.close()
        self._end()

    def _begin(self) -> None:
        with self._lake.loading:
            self._cursor.execute("BEGIN")
            try:
                self._cursor.execute(LOAD_DEFINITIONS).fetchall()
            except BaseException:
                self._undo()
                raise

    def _commit(self) -> None:
        with self._lake.loading if self._writing else contextlib.nullcontext():
            self._cursor.execute("COMMIT")

    def _while_loading(self) -> contextlib.AbstractContextManager[Any]:
        """A transaction has loaded its definitions as it began, so its statements run beside those of other threads."""
        return self._lake.loading if self._steps is None else contextlib.nullcontext()

    def _execute(self, statement: Statement, parameters: Any) -> None:
        def step() -> None:
            with self._while_loading():
                self._cursor.execute(statement.sql, parameters)

        self._result = self._cursor
        keyword = statement.keyword()
        if keyword in BEGINS:
            self.begin()
        elif keyword in COMMITS:
            self.commit()
        elif keyword in ROLLBACKS:
            self.rollback()
        elif not self._writes(statement):
            self._run(step)
        elif self._steps is not None:
            self._start_writing(statement)
            self._run(step)
        else:
            self._commit_alone(statement, step)

    def _writes(self, statement: Statement) -> bool:
        if statement.keyword() == "WITH":
            kinds = {parsed.type for parsed in self._cursor.extract_statements(statement.sql)}
            return duckdb.StatementType.SELECT not in kinds
        return statement.keyword() in WRITES

    def _commit_alone(self, statement: Statement, step: Callable[[], None]) -> None:
        def step_and_keep() -> None:
            step()
            self._result = Rows(self._cursor)

        self.begin()
        try:
            self._start_writing(statement)
            self._run(step_and_keep)
            self.commit()
        except BaseException:
            self.rollback()
            raise

    def _start_writing(self, statement: Statement) -> None:
        if self._writing:
            return
        self._writing = True
        self._take_turn()
        author = os.environ.get("LAKECTL_AUTHOR") or self._lake.author or getpass.getuser()
        values = [author, *self._lake.describe(statement.sql)]
        self._run(lambda: self._cursor.execute("CALL ducklake_set_commit_message('lake', ?, ?, extra_info => ?)", values))

    def _take_turn(self) -> None:
        lake = self._lake
        if not lake.one_writer or lake.writing_thread == threading.get_ident():
            return
        must_wait = not lake.turn.acquire(blocking=False)
        # What has been read will be stale, and without a write-ahead log a reader blocks the writer.
        starts_again = must_wait and self._repeatable
        if starts_again:
            self._undo()
        with self._abandon_on_error():
            while must_wait and not lake.turn.acquire(timeout=0.1):
                self._pause(0)
        self._has_turn, lake.writing_thread = True, threading.get_ident()
        if starts_again:
            self._retry(lambda: None, hold_catalog=False)

    def _fetch(self, fetch: Callable[[], Any]) -> Any:
        rows = fetch()
        if self._steps is None:
            return rows
        seen = repr(rows)  # The caller may change the list, and NaN equals nothing.

        def compare() -> None:
            # The later statements may have been made from these rows.
            if repr(fetch()) != seen:
                raise duckdb.TransactionException("another writer changed what this transaction had read; run it again")

        self._steps.append(compare)
        return rows

    def _run(self, step: Callable[[], Any]) -> None:
        if self._abandoned:
            raise duckdb.TransactionException("the transaction was rolled back after an earlier error")
        try:
            step()
        except duckdb.Error as error:
            if not LOST_RACE.search(str(error)) or (self._steps is not None and not self._repeatable):
                raise
            self._retry(step, hold_catalog=self._has_turn)
        if self._steps is not None:
            self._steps.append(step)

    def _retry(self, step: Callable[[], Any], hold_catalog: bool) -> None:
        """Runs the open transaction from its start, if there is one, and then the step."""
        deadline = time.monotonic() + RETRY_SECONDS
        pause = 0.01
        with self._abandon_on_error():
            # Only every other attempt holds the catalog, since some statements write to it before their commit.
            for hold in itertools.cycle([hold_catalog, False]):
                try:
                    self._undo()
                    with self._catalog_held() if hold else contextlib.nullcontext():
                        self._start_again()
                    step()
                    return
                except duckdb.Error as error:
                    if not LOST_RACE.search(str(error)) or time.monotonic() > deadline:
                        raise
                self._undo()
                self._pause(random.uniform(0, pause))
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    @contextlib.contextmanager
    def _catalog_held(self) -> Iterator[None]:
        """Has other processes wait for SQLite's write lock. Otherwise a slow transaction would lose to them every time."""
        with self._cursor.cursor() as holder:
            holder.execute("BEGIN")
            holder.execute(TAKE_WRITE_LOCK).fetchall()
            yield

    @contextlib.contextmanager
    def _abandon_on_error(self) -> Iterator[None]:
        """Keeps a caller that goes on from committing a part of its transaction."""
        try:
            yield
        except BaseException:
            self._undo()
            self._abandoned = self._steps is not None
            raise

    def _start_again(self) -> None:
        if self._steps is None:
            return
        self._begin()
        for step in self._steps:
            step()

    def _pause(self, seconds: float) -> None:
        if self._interrupted.wait(seconds):
            raise duckdb.InterruptException("interrupted while waiting for another writer")

    def _undo(self) -> None:
        with contextlib.suppress(duckdb.TransactionException):  # A failed COMMIT has rolled back already.
            self._cursor.execute("ROLLBACK")

    def _end(self) -> None:
        self._steps, self._writing, self._abandoned = None, False, False
        if self._has_turn:
            self._has_turn, self._lake.writing_thread = False, None
            self._lake.turn.release()
