"""Labelled data: a folder with a `labels.jsonl`, which has a line for each picture or clip."""

from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError

from hdtcore.errors import DataError
from hdtcore.geometry import Box

LABELS_FILE = "labels.jsonl"

Line = TypeVar("Line", bound=BaseModel)


def _with_area(box: Box) -> Box:
    if min(box[2:]) <= 0:
        raise ValueError(f"expected [x, y, width, height] with a size above 0, got {list(box)}")
    return box


LabelledBox = Annotated[Box, AfterValidator(_with_area)]


def read_text(path: Path) -> str:
    """Return a UTF-8 file's text, or raise DataError."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def read_lines(path: Path, kind: type[Line]) -> list[Line]:
    """Read a file that has a JSON object on each line.

    Raises:
        DataError: The file is missing or empty, or a line is wrong. The message names the line.
    """
    labels = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        try:
            if line.strip():
                labels.append(kind.model_validate_json(line))
        except ValidationError as error:
            raise DataError(f"{path}, line {number}: {first_fault(error)}") from error
    if not labels:
        raise DataError(f"{path}: the file is empty")
    return labels


def first_fault(error: ValidationError) -> str:
    """Return the field that is wrong and why, on one line."""
    fault = error.errors()[0]
    field = "".join(f"{name}: " for name in fault["loc"] if isinstance(name, str))
    return field + fault["msg"].removeprefix("Value error, ")
