"""`hdtd events`: search, export and erase, whether or not the daemon is running."""

import codecs
import csv
import re
import sqlite3
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from hdtd.commands.common import print_message
from hdtd.config import default_state_dir, load_config
from hdtd.errors import CommandError, UsageError
from hdtd.events.privacy import Pseudonyms
from hdtd.events.search import make_query, stored_text
from hdtd.events.store import FILE_NAME, KINDS, Query, Store, kind_of
from hdtd.messages import Message

_COLUMNS = (
    "time",
    "camera",
    "kind",
    "plate",
    "confidence",
    "direction",
    "zones",
    "list",
    "name",
    "vehicle",
    "event_id",
)
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NOT_TEXT = re.compile(
    rf"[=+@'-]|(true|false|\d+e\d+|[\d\W]*({_MONTHS})[a-z]*[\d\W]*\d|\d+(?:{_MONTHS}|[ap]m?)|[\d\W]+)$",
    re.I,
)


class Archive:
    """The store of a configuration, or of a state directory."""

    def __init__(self, config: Path | None, state_dir: Path | None) -> None:
        if config and state_dir:
            raise UsageError("give --config or --state-dir, not both")
        settings = load_config(config, logins=False) if config else None
        folder = settings.state_dir if settings else state_dir or default_state_dir()
        if not (folder / FILE_NAME).is_file():
            raise UsageError(f"{folder}: no events are stored here; give --config or --state-dir")
        self._store = Store(folder)
        self._pseudonyms = Pseudonyms.of(settings) if settings else None

    def print_events(
        self,
        search: Mapping[str, str | None],
        kinds: Sequence[str] | None,
        limit: int | None,
        *,
        as_csv: bool,
    ) -> None:
        """Print the events that fit, newest first."""
        if unknown := set(kinds or ()) - set(KINDS):
            raise UsageError(f"--kind: expected {', '.join(KINDS)}, got {min(unknown)!r}")
        if search["plate"]:
            self._need_the_key()
        try:
            query = replace(make_query(search, self._pseudonyms), kinds=kinds or KINDS, limit=limit)
        except ValueError as error:
            raise UsageError(str(error)) from error
        if as_csv:
            # Whatever the locale: without the mark, Excel takes UTF-8 names for another encoding.
            writer = csv.writer(codecs.getwriter("utf-8-sig")(sys.stdout.buffer))
            writer.writerow(_COLUMNS)
            writer.writerows(map(_row, self._store.search(query)))
        else:
            for message in self._store.search(query):
                print_message("", message)

    def erase(self, plate: str) -> None:
        """Erase a whole plate, and say how many events went."""
        self._need_the_key()
        try:
            # A store may hold a plate both ways, if the mode was turned off since.
            texts = {stored_text(plate, own) for own in (None, self._pseudonyms)}
            print(f"{sum(map(self._store.erase, texts))} events erased")
        except ValueError as error:
            raise UsageError(f"--erase: {error}") from error
        except sqlite3.Error as error:
            raise CommandError(f"{self._store.path}: {error}; erase again") from error

    def _need_the_key(self) -> None:
        """Refuse to look for a plate in a way that could never find it."""
        latest = next(self._store.search(Query(limit=1)), {})
        if latest.get("key_id") not in (None, self._pseudonyms and self._pseudonyms.key_id):
            raise UsageError("these events are pseudonymous; give the --config that has their key")


def _row(event: Message) -> list[object]:
    listed = event if event["type"] == "access" else event["match"] or {}
    moment = datetime.fromtimestamp(event.get("last_seen") or event["published_at"]).astimezone()
    return [
        moment.isoformat(timespec="milliseconds"),
        _as_text(event["camera"]),
        kind_of(event),
        _as_text(event["text"]),
        event.get("confidence"),
        *map(_as_text, (event.get("direction"), " ".join(event.get("zones", ())))),
        *map(_as_text, (listed.get("list"), listed.get("name"))),
        event.get("vehicle", event.get("id")),
        _as_text(str(event["event_id"])),
    ]


def _as_text(text: str | None) -> str:
    """Put an apostrophe before what a spreadsheet would take for a formula, a number or a date."""
    text = text or ""
    return "'" * bool(_NOT_TEXT.match(text.strip())) + text
