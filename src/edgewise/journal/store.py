"""The journal in a database: SQLite by default, or the one that `EDGEWISE_DATABASE_URL` names."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import orjson
import sqlalchemy as sql
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from edgewise.errors import BadRelease, InvalidInput, MissingExtra, Unavailable
from edgewise.files import home
from edgewise.journal.entries import RETRACTION, SAMPLE, VERDICT, Entry

FORMAT = 1
PAGE = 5000

_tables = sql.MetaData()
_heads = sql.Table(
    "edgewise_journals",
    _tables,
    sql.Column("model", sql.Text, primary_key=True),
    sql.Column("position", sql.BigInteger, nullable=False),
    sql.Column("format", sql.Integer, nullable=False),
)
_entries = sql.Table(
    "edgewise_entries",
    _tables,
    sql.Column("model", sql.Text, primary_key=True),
    sql.Column("position", sql.BigInteger, primary_key=True),
    *(sql.Column(name, sql.Text, nullable=False) for name in Entry._fields if name != "position"),
    sql.Column("subject", sql.BigInteger, nullable=False, index=True),
)
_SELECT = sql.select(*(_entries.c[name] for name in Entry._fields))


@cache
def _engine(url: str) -> sql.Engine:
    try:
        sqlite = sql.make_url(url).get_backend_name() == "sqlite"
        waits = {"timeout": 30} if sqlite else {"connect_timeout": 5, "tcp_user_timeout": 15_000}
        engine = sql.create_engine(url, connect_args=waits, hide_parameters=True, pool_pre_ping=not sqlite)
    except ImportError:
        raise MissingExtra("A journal in PostgreSQL needs the postgres extra: pip install '.[postgres]'.") from None
    except (ArgumentError, ValueError):
        raise InvalidInput("EDGEWISE_DATABASE_URL must look like postgresql://user:password@host/database.") from None
    if sqlite:
        sql.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous=FULL"))
    return engine


class Journal:
    """One model's entries, numbered from 1 without gaps. Only a write creates anything."""

    def __init__(self, name: str) -> None:
        self.name, self._exists = name, False
        self.engine = _engine(os.environ.get("EDGEWISE_DATABASE_URL") or f"sqlite:///{home() / 'journal.db'}")
        self._file = Path(self.engine.url.database or "") if self.engine.name == "sqlite" else None
        self._head = sql.select(_heads.c.position, _heads.c.format).where(_heads.c.model == name)

    @contextmanager
    def _transaction(self) -> Iterator[sql.Connection]:
        try:
            with self.engine.begin() as connection:
                yield connection
        except (SQLAlchemyError, OSError) as error:
            cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
            raise Unavailable(f"The journal can't be reached or written: {cause[:200]}") from error

    def _position(self, connection: sql.Connection) -> int:
        position, written = connection.execute(self._head).first() or (0, FORMAT)
        if written > FORMAT:
            raise BadRelease(f"The journal has format {written}, and this edgewise reads {FORMAT}. Upgrade it.")
        return position

    def position(self) -> int:
        if not self._exists and self._file and not self._file.exists():
            return 0
        with self._transaction() as connection:
            self._exists = self._exists or sql.inspect(connection).has_table(_heads.name)
            return self._position(connection) if self._exists else 0

    def read(self, after: int, until: int, *, included: int = 0) -> Iterator[list[Entry]]:
        """Pages of entries. Up to `included`, a release already holds the edges, so only reviews matter."""
        columns = _entries.c
        wanted = (columns.position > included) | columns.kind.in_((RETRACTION, VERDICT, SAMPLE))
        while after < until:
            query = _SELECT.where(columns.model == self.name, columns.position.between(after + 1, until), wanted)
            with self._transaction() as connection:
                page = _decoded(connection.execute(query.order_by(columns.position).limit(PAGE)))
            yield page
            after = page[-1].position if len(page) == PAGE else until

    def stamp(self, position: int) -> str | None:
        """When an entry arrived. With its position, this tells one journal from another."""
        pages = self.read(position - 1, position) if 0 < position <= self.position() else ()
        return next((entry.received for page in pages for entry in page), None)

    def append(self, entries: Sequence[Entry]) -> tuple[list[bool], int]:
        """Which entries were new, and the position after them. All are on disk when it returns, or none is."""
        if not self.position():
            self._create()
        subjects, own = [entry.subject for entry in entries], _heads.c.model == self.name
        with self._transaction() as connection:
            # The update takes the model's lock, so that positions are committed in order.
            connection.execute(_heads.update().where(own).values(position=_heads.c.position))
            position, latest, rows, fresh = self._position(connection), self._latest(connection, subjects), [], []
            received = datetime.now(UTC).isoformat()
            for subject, entry in zip(subjects, entries, strict=True):
                fresh.append(subject not in latest or not entry.repeats(latest[subject]))
                if fresh[-1]:
                    latest[subject], position = entry, position + 1
                    row = {"detail": orjson.dumps(entry.detail).decode(), "received": received, "position": position}
                    rows.append(entry._asdict() | row | {"model": self.name, "subject": subject})
            if rows:
                connection.execute(_entries.insert(), rows)
                connection.execute(_heads.update().where(own).values(position=position))
        return fresh, position

    def _latest(self, connection: sql.Connection, subjects: list[int]) -> dict[int, Entry]:
        # Without the model in the condition, no planner is tempted to scan all of its entries.
        query, found = _SELECT.add_columns(_entries.c.model), []
        for start in range(0, len(subjects), PAGE):
            rows = connection.execute(query.where(_entries.c.subject.in_(subjects[start : start + PAGE])))
            found += _decoded(row[:-1] for row in rows if row[-1] == self.name)
        return {entry.subject: entry for entry in sorted(found, key=lambda entry: entry.position)}

    def _create(self) -> None:
        """Another writer may be making any of these too. If one is missing after all, the append says so."""
        if self._file:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with suppress(Unavailable), self._transaction() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        for table in (_entries, _heads):
            with suppress(Unavailable), self._transaction() as connection:
                table.create(connection, checkfirst=True)
        with self._transaction() as connection, suppress(sql.exc.IntegrityError), connection.begin_nested():
            connection.execute(_heads.insert().values(model=self.name, position=0, format=FORMAT))


def _decoded(rows: Any) -> list[Entry]:
    return [Entry._make((*row[:4], orjson.loads(row[4]), *row[5:])) for row in rows]
