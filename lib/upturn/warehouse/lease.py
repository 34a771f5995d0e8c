"""A lock for a warehouse that is not a local folder: a claim that its run keeps renewing.

No step here is a Spark job, so the claim is renewed even while the work holds every task slot.
"""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Protocol

from pyspark.sql import SparkSession

from upturn.errors import UpturnError
from upturn.progress import working
from upturn.spark.files import Folder

BEAT_SECONDS = 20.0
_BEATS_UNTIL_DEAD = 4
_CLAIM = re.compile(r"upturn-lease-(\w+)-(\d+)-(waiting|holding)")


class Claim(NamedTuple):
    run_id: str
    beat: int
    holding: bool

    def __str__(self) -> str:
        return f"upturn-lease-{self.run_id}-{self.beat}-{'holding' if self.holding else 'waiting'}"


class Claims(Protocol):
    """A set of names that every run can see."""

    def names(self) -> list[str]: ...
    def add(self, name: str) -> None: ...
    def remove(self, name: str) -> None: ...


class FileClaims:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def names(self) -> list[str]:
        return self._folder.names()

    def add(self, name: str) -> None:
        self._folder.write(name, b"")

    def remove(self, name: str) -> None:
        self._folder.delete([name])


class SchemaClaims:
    """Properties of the schema, since a catalog may give it no folder."""

    def __init__(self, spark: SparkSession, schema: str) -> None:
        self._spark, self._schema = spark, schema

    def names(self) -> list[str]:
        described = self._spark.sql(f"DESCRIBE SCHEMA EXTENDED {self._schema}").collect()
        return [match[0] for row in described for match in _CLAIM.finditer(row[1] or "")]

    def add(self, name: str) -> None:
        self._spark.sql(f"ALTER SCHEMA {self._schema} SET PROPERTIES ('{name}' = '')")

    def remove(self, name: str) -> None:
        self._spark.sql(f"ALTER SCHEMA {self._schema} UNSET PROPERTIES ('{name}')")


def busy(warehouse: str) -> UpturnError:
    return UpturnError(f"Another run is writing to {warehouse}. Try again when it has finished.")


class Lease:
    """Each run adds its claim and then reads the others', so of two runs at least one sees the other."""

    def __init__(self, claims: Claims, run_id: str, warehouse: str) -> None:
        self._claims, self._warehouse = claims, warehouse
        self._own = Claim(run_id, 0, holding=False)
        self._renewed_at, self._lost = time.time(), False
        self._renewing = threading.Lock()

    def claim(self) -> None:
        self._claims.add(str(self._own))

    @contextmanager
    def held(self) -> Iterator[None]:
        def keep_renewing() -> None:
            while not stop.wait(BEAT_SECONDS):
                # A beat that fails is made up for by the next.
                with suppress(Exception):
                    self._renew()

        stop = threading.Event()
        heart = threading.Thread(target=keep_renewing, daemon=True)
        heart.start()
        try:
            # A catalog rewrites all of a schema's properties at once, so two claims made together must settle first.
            time.sleep(BEAT_SECONDS / 40)
            if self._others():
                with working("Waiting to see whether another run is still alive"):
                    self._outwait_others()
            self._renew(holding=True)
            self.check()
            yield
        finally:
            stop.set()
            heart.join()
            if not self._lost:
                self._claims.remove(str(self._own))

    def check(self) -> None:
        """A run that was frozen or cut off for long may have been taken for dead, and must not write again."""
        if time.time() - self._renewed_at > BEAT_SECONDS * _BEATS_UNTIL_DEAD / 2:
            self._renew()
        if self._lost:
            raise UpturnError(f"Another run has taken over {self._warehouse}, so this one has stopped.")

    def _renew(self, holding: bool = False) -> None:
        with self._renewing:
            old = self._own
            self._lost = self._lost or str(old) not in self._claims.names()
            if not self._lost:
                new = Claim(old.run_id, old.beat + 1, old.holding or holding)
                self._claims.add(str(new))
                self._own, self._renewed_at = new, time.time()
                self._claims.remove(str(old))

    def _outwait_others(self) -> None:
        """Watching a claim, and not its age, makes clocks irrelevant. Of two that wait, the lower id goes first."""
        first_seen: dict[Claim, float] = {}
        while others := self._others():
            for claim in others:
                is_renewed = claim not in first_seen and any(seen.run_id == claim.run_id for seen in first_seen)
                if is_renewed and (claim.holding or claim.run_id < self._own.run_id):
                    raise busy(self._warehouse)
            for claim in others:
                if time.monotonic() - first_seen.setdefault(claim, time.monotonic()) > BEAT_SECONDS * _BEATS_UNTIL_DEAD:
                    self._claims.remove(str(claim))
            time.sleep(BEAT_SECONDS / 8)

    def _others(self) -> list[Claim]:
        matches = filter(None, map(_CLAIM.fullmatch, self._claims.names()))
        claims = (Claim(match[1], int(match[2]), match[3] == "holding") for match in matches)
        return [claim for claim in claims if claim.run_id != self._own.run_id]
