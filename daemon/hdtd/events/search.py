"""A user's search, from the command line or the API, as a query of the store."""

import re
import time
from collections.abc import Mapping
from datetime import datetime

from hdtd.events.privacy import Pseudonyms
from hdtd.events.store import Query

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def make_query(search: Mapping[str, str | None], pseudonyms: Pseudonyms | None) -> Query:
    """Return the query for `plate`, `camera`, `since` and `until`, or raise ValueError."""
    text = search.get("plate")
    plate = stored_text(text, pseudonyms) if text else None
    since, until = (
        _time(value) if (value := search.get(key)) else None for key in ("since", "until")
    )
    whole, part = (plate, None) if pseudonyms else (None, plate)
    return Query(
        plate=whole, part=part, camera=search.get("camera") or None, since=since, until=until
    )


def stored_text(text: str, pseudonyms: Pseudonyms | None) -> str:
    """Return a typed plate or pseudonym as the store has it, or raise ValueError."""
    plain = re.sub(r"[\s.·_-]", "", text).upper()
    if not re.fullmatch(r"[A-Z0-9]{1,20}", plain):
        raise ValueError("expected a plate in A-Z and 0-9")
    return pseudonyms.plate(plain) if pseudonyms and len(plain) < 20 else plain


def _time(text: str) -> float:
    if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", text.lower()):
        return time.time() - float(ago[1]) * _UNITS[ago[2]]
    if re.fullmatch(r"\d{9,11}(\.\d*)?", text):
        return float(text)
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        raise ValueError(f"expected a time such as 2027-01-31T08:00 or 2h, got {text!r}") from None
