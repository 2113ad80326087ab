"""The usual plates of each country, in the language of `hdtcore.plates.formats`.

Vanity, diplomatic and trade plates are left out. A letter is excluded only where a whole series
never has it, since a pattern that is too narrow pulls against true reads.
"""

_CYRILLIC = "[ABCEHKMOPTXY]"  # the letters that look Latin
_NO_IOQ = "[A-HJ-NPR-Z]"
_NO_IO = "[A-HJ-NP-Z]"
_NO_IOU = "[A-HJ-NP-TV-Z]"
_NO_IOQU = "[A-HJ-NPR-TV-Z]"
_CONSONANT = "[BCDFGHJ-NP-TV-Z]"
_CZECH = "[0-9A-FH-NPR-VX-Z]"

COUNTRIES: dict[str, tuple[str, ...]] = {
    "ar": ("@@ ### @@", "@@@ ###"),
    "at": ("@{1,2} [1-9]#{1,2} @{1,3}", "@{1,2} [1-9]#{3,4} @", "@ [1-9]### @@", "@@ [1-9] @{2,3}"),
    "be": ("[1-9] @@@ ###", "@@@ ###"),
    "br": ("@@@ ####", "@@@ #@##"),
    "ca": ("@{3,4} ###", "@@@ ####", "### @@@", "@## @@@", "@@# ##@", "@@ #####"),
    "ch": ("[ABFGJLNOSTUVZ][DEGHILORSUWZ] [1-9]#{2,5}",),
    "cz": (f"[1-9][ABCEHJKLMPSTUZ]{_CZECH} ####", f"EL# ##{_CZECH}{_CZECH}", "@@@ ## ##"),
    "de": ("@{1,3} @{1,2} [1-9]#{0,3} [EH]{0,1}",),
    "dk": ("@@ ## ###",),
    "es": (f"#### {_CONSONANT}{{3}}", "@{1,2} #### @{1,2}"),
    "fi": ("@{2,3} [1-9]#{0,2}",),
    "fr": (f"{_NO_IOU}{{2}} ### {_NO_IOU}{{2}}", f"[1-9]#{{1,3}} {_NO_IO}{{2,3}} ##"),
    "gb": (
        "[A-HJ-PR-Y]{2} ## [A-HJ-Z]{3}",
        "[A-HJ-NPR-TV-Y] [1-9]#{0,2} @@@",
        "@@@ [1-9]#{0,2} [A-HJ-NPR-TV-Y]",
        "@[IZ]@ [1-9]###",
        "@@Z [1-9]###",
    ),
    "hr": ("@@ #{3,4} @{1,2}",),
    "hu": ("@{3,4} ###",),
    "ie": ("## [12]{0,1} [CDGKLMORSTW][DEHKLMNOSWXY]{0,1} [1-9]#{0,5}",),
    "in": (
        f"@@ ## {_NO_IO}{{0,3}} ####",
        f"DL [1-9] @{_NO_IO}{{0,2}} ####",
        f"## BH #### {_NO_IO}{{1,2}}",
    ),
    "it": (f"{_NO_IOQU}{{2}} ### {_NO_IOQU}{{2}}", f"{_NO_IOQU}{{2}} #####"),
    "lt": ("@@@ ###",),
    "mx": (
        f"{_NO_IOQ}{{3}} ### {_NO_IOQ}",
        f"{_NO_IOQ}{{3}} ## ##",
        f"[0-9A-HJ-NPR-Z]## {_NO_IOQ}{{3}}",
    ),
    "nl": tuple(
        layout.replace("@", _CONSONANT)
        for layout in (
            "@@-##-@@",
            "@@-@@-##",
            "##-@@-@@",
            "##-@@@-#",
            "#-@@@-##",
            "@@-###-@",
            "@-###-@@",
            "@@@-##-@",
        )
    ),
    "no": ("@@ [1-9]####",),
    "pl": (
        "@{2,3} #{3,4} [0-9AC-HJ-NPR-Y]",
        "@{2,3} #{2,3} [AC-HJ-NPR-Y]{2}",
        "@@ # [AC-HJ-NPR-Y] [0-9AC-HJ-NPR-Y] ##",
        "@@@ [AC-HJ-NPR-Y]{1,2} #{2,3}",
        "@@@ [AC-HJ-NPR-Y] ## [AC-HJ-NPR-Y]",
        "@@@ # [AC-HJ-NPR-Y] [0-9AC-HJ-NPR-Y] #",
    ),
    "pt": ("@@-##-@@", "##-@@-##", "##-##-@@", "@@-##-##"),
    "ro": ("@@ ## [A-HJ-NPR-Z][A-PR-Z]{2}", "B #{2,3} [A-HJ-NPR-Z][A-PR-Z]{2}"),
    "rs": ("@@ #{3,4} @@",),
    "ru": (f"{_CYRILLIC} ### {_CYRILLIC}{{2}} #{{2,3}}",),
    "se": ("[A-HJ-PR-UW-Z]{3} ## [0-9A-HJ-NPR-UW-Z]",),
    "si": ("[CGKLMNPS][BEGJKMOPRS] [0-9A-NPR-Z]{5}",),
    "sk": ("@@ ### @@",),
    "ua": ("[ABCEHIKMOPTX]{2} #### @@",),
    "us": (
        "# @@@ ###",
        "@@@ #{3,4}",
        "### @@@",
        "@@ #{4,5}",
        "@@@ @##",
        "@## @@@",
        "@@# @#@",
        "# @@ ####",
    ),
}

ALIASES = {"uk": "gb"}
