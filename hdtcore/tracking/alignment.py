"""Lining up two plate texts that may differ in length. O and 0 are counted alike."""

from functools import lru_cache

from hdtcore.plates.alphabet import fold


@lru_cache(maxsize=4096)
def align(text: str, reference: str) -> tuple[str, ...]:
    """Cut a text into the 2n + 1 slots of a reference of n characters, with the fewest edits.

    An odd slot holds what stands for one of the reference's characters, or nothing. An even slot
    holds what the text inserts between two of them.
    """
    edits = _edit_table(fold(text), fold(reference))
    slots = [""] * (2 * len(reference) + 1)
    row, column = len(text), len(reference)
    while row or column:
        differs = row and column and fold(text[row - 1]) != fold(reference[column - 1])
        if row and column and edits[row][column] == edits[row - 1][column - 1] + differs:
            row, column = row - 1, column - 1
            slots[2 * column + 1] = text[row]
        elif row and edits[row][column] == edits[row - 1][column] + 1:
            row -= 1
            slots[2 * column] = text[row] + slots[2 * column]
        else:
            column -= 1
    return tuple(slots)


@lru_cache(maxsize=4096)
def similarity(first: str, second: str) -> float:
    """Return the share of the longer text that needs no edit to make the other."""
    return 1 - _edit_table(fold(first), fold(second))[-1][-1] / max(len(first), len(second), 1)


def is_fragment(part: str, text: str) -> bool:
    """Say whether `part` is what would be left of a text with one end hidden."""
    part, text = fold(part), fold(text)
    return 2 < len(part) < len(text) and (text.startswith(part) or text.endswith(part))


def _edit_table(text: str, reference: str) -> list[list[int]]:
    table = [list(range(len(reference) + 1))]
    for character in text:
        above, row = table[-1], [len(table)]
        for column, other in enumerate(reference):
            row.append(
                min(above[column] + (character != other), above[column + 1] + 1, row[-1] + 1)
            )
        table.append(row)
    return table
