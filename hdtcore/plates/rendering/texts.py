"""Random registrations in national patterns, and lettering that is not a registration.

In a pattern, `L` is a letter, `N` one that is not I, O or Q, `C` one that Cyrillic shares, `D` a
digit and `X` a letter or a digit. `*` is an emblem, `@` a larger badge, `#` an ideogram, `%` two
small letters one above the other, `/` ends the top row, and `^` makes the rest smaller.
"""

import string

from hdtcore.learning.chance import Rng, between, pick

PATTERNS = {
    "long": (
        "LLDD LLL,LL-DDD-LL,LL DDDLL,LL*LL DDDD,L*LL DDDD,LLL*L DDD,LL*LL DDD,LLL*LL DD,DDDD LLL,"
        "DD-LLL-D,DD-LL-LL,LL-DD-LL,D-LLL-DD,LL-DDD-L,D-LLL-DDD,LLL-DDD,LLL*DDD,DLD*DDDD,DLL*DDDD,"
        "LL*DDDLL,LL-DDDLL,LL*DDDDD,LLL*DDXXX,LL*DDDDL,LL DD LLL,L DDD LLL,LL*DDDD-LL,L*DDDDD L,"
        "LL DDDD LL,DD LLL DDD,DDD-L-DDDDD,CDDDCC^DD,CDDDCC^DDD,CDDDCC^DDD,LL DD LL DDDD,"
        "LLDDL DDDD,LLL-DDDD,DDDD LL DD,LDDD LLL,DD-DDD-DD,L DDDDD,LL*DDD DDD,DDL-DDD.DD,"
        "@LLDDL DDDD,LL DD L DDDD,LLDDLLDDDD,LL DD LL DD,L@DDD LL,L*L DDDD,DD-LLL-D,LL-LL-DD"
    ),
    "medium": (
        "LLL-DDDD,LLL-DDDD,LLL.DDDD,LLL DDDD,LLLDLDD,LLLDLDD,LL DDD LL,LLL DDD,#L.DDDDD,#L.NDDDD,"
        "#L.NNDDD,#L.DDDDN,#L.DNDDD,#L.NDDDN,"
        "#L.NNDDD,LLL.DDL,DLL.DLL,LL.DD.LL,LLLDDD,NNNN.DD,L DDDD LLL,L*DDDDD,LLL DDD LL"
    ),
    "short": (
        "DLLLDDD,DLLLDDD,LLL-DDDD,LLL*DDDD,LLL DDDD,LLL DDD,LLL*DDD,DDD LLL,DDD*LLL,LLD LDL,"
        "LLD*LDL,LLD LDDD,LDD*LLL,LL DDDDD,LDD DDDD,DLL DDD,DLLDDDD,DDD DDDD,DDDDDD,NNNN*DDD,"
        "LLL*LDD,DL*LDDD,LL-DDDD,DDDLLL,*LLLDDD,*DDDDD,DDDD LL,DLD DLL,LDD-DLL,LLL-DD-DD,"
        "@LLLDDD,@DDDDD,@LLDDDD,@DDLL,DDDD@,DDD@LLL,DDDDDLD,DLDDDDD,LLD*LDL,DDL DDD,"
        "LLL DLD,L DDDDDD,%DDDDDD,%DDD DDD,DDDDD%,%LDDDD"
    ),
    "stacked": (
        "DD-LD/DDDD,DD-LD/DDD.DD,DDL/DDD.DD,LL*/LL DDD,LLL/DDDD,LLL/DDD,DDDD/LLL,LLDD/LLL,LL/DDDDD,"
        "LL DD/LL DDDD,LLDDL/LDDDD,LL-/DDD-LL,DDD/LLL,DLD/DDDD,DD-LL/LL,DDDD/CC DD,L*DD/LLL,"
        "LL@/LLL D,*LL*/DDD DDD,LL DD LL/DDDD,DLD/DDDD,LL/DDD-LL,LLL/DDDD"
    ),
}
_UNLIKE_DIGITS = "ABCDEFGHJKLMNPRSTUVWXYZ"
_LETTERS = 3 * _UNLIKE_DIGITS + "IOQ"  # many countries never issue those three
_CHOICES = {
    "L": _LETTERS,
    "N": _UNLIKE_DIGITS,
    "D": string.digits,
    "X": _LETTERS + string.digits * 6,
    "C": "ABCEHKMOPTXY",
}


def registration(rng: Rng, design: str) -> str:
    """Return a registration for one of the designs in PATTERNS, with its separators."""
    pattern = pick(rng, PATTERNS[design].split(","))
    if rng.random() < 0.22:  # vanity and unknown formats, so that no pattern becomes a rule
        joint = "/" if design == "stacked" else pick(rng, ["", "", " ", "-", "*"])
        halves = [pick(rng, "XXLD") * int(between(rng, 1.7, 5)) for _ in range(2)]
        pattern = joint.join(halves)
    elif design != "stacked" and rng.random() < 0.04:
        return words(rng, 1).upper()[:7]
    if pattern[0] == "L" and rng.random() < 0.03:  # easily taken for the plate's rim
        pattern = "I" + pattern[1:]
    return fill(rng, pattern)


def fill(rng: Rng, pattern: str) -> str:
    """Return a random text that follows a pattern."""
    return "".join(pick(rng, _CHOICES[mark]) if mark in _CHOICES else mark for mark in pattern)


def words(rng: Rng, count: int) -> str:
    """Return pronounceable nonsense: a state's name, a dealer's, a sign or a badge."""
    text = " ".join(
        "".join(
            pick(rng, "aeiou" if (index + vowel_first) % 2 else "bcdfghklmnprrssttvwy")
            for index in range(int(between(rng, 3, 10)))
        )
        for vowel_first in rng.integers(0, 2, count).tolist()
    )
    return pick(rng, [text.upper(), text.upper(), text.title(), text])


def overlay(rng: Rng) -> str:
    """Return what a camera burns into its picture, or a telephone number."""
    day, month, hour, minute, second = rng.integers(1, [29, 13, 24, 60, 60]).tolist()
    year = int(between(rng, 2005, 2040))
    clock = f"{hour:02}:{minute:02}:{second:02}"
    date = pick(rng, [f"{year}-{month:02}-{day:02}", f"{day:02}.{month:02}.{year}"])
    camera = f"{pick(rng, ['CAM', 'Camera ', 'CH', 'IPC ', 'Gate '])}{day:02}"
    telephone = f"{day:03}-{year}-{minute:02}{second:02}"
    return pick(rng, [clock, clock, date, f"{date} {clock}", f"{date} {clock}", camera, telephone])
