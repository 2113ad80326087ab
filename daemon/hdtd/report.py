"""The page that `hdtd eval --report` writes about an object model."""

import base64
from collections.abc import Mapping
from html import escape
from pathlib import Path

import cv2
import numpy as np

from hdtcore.arrays import Flags, Image
from hdtcore.geometry import mask_overlap
from hdtcore.objects.diagnostics import Diagnosis
from hdtcore.objects.dictionaries import TERMS
from hdtcore.objects.labels import Example
from hdtcore.objects.parser import ObjectParser
from hdtcore.results import Object
from hdtd import charts
from hdtd.drawing import draw_results, hue, tint
from hdtd.pictures import small_jpeg

_GALLERY, _THUMBNAIL = 12, 320
_STYLE = """body{font:15px/1.5 system-ui,sans-serif;max-width:1000px;margin:2em auto;padding:0 1em;
color:#0f172a}h2{margin-top:2em}figure{display:inline-block;vertical-align:top;margin:0 12px 12px 0;
width:460px;max-width:100%}figure.narrow{width:310px}figure.small{width:232px}img,svg{width:100%}
figcaption{font-size:13px;color:#475569}table{border-collapse:collapse}
td,th{padding:3px 12px;text-align:right;border-bottom:1px solid #e2e8f0}"""


class Report:
    """Gathers the diagnostics of one model on some labelled pictures."""

    def __init__(self, parser: ObjectParser) -> None:
        self._model, self._diagnosis = parser.model, Diagnosis(parser)
        self._results: list[tuple[float, str]] = []

    def add(self, example: Example, found: Object | None, mask: Flags) -> None:
        """Take a picture and its best object. The levels' figures need its mask or points."""
        if marked := example.mask.any():
            self._diagnosis.add(example)
        shared = mask_overlap(mask, example.mask)
        picture = example.image.copy()
        tint(picture, mask)
        draw_results(picture, [found] if found else [])
        caption = Path(example.name).stem + f": overlap {shared:.2f}" * bool(marked)
        self._results.append((shared, _figure(picture, caption)))

    def write(self, folder: Path, cells: Mapping[str, str]) -> Path:
        """Write the page, which holds its own pictures, given the score's row. Return its path."""
        ranked = [figure for _, figure in sorted(self._results)]
        sections = {
            "Score": charts.table([cells]),
            "The hierarchy, on the reference example": self._hierarchy(),
            "Proposals and time at each level": self._costs(),
            "Precision and recall at each level": self._curves(),
            "Structure perceptron": self._learning(cells.get("leaf error", "-")),
            "Weights": self._weights(),
            "Parses, from the worst to the best": "".join(
                ranked[:: -(-len(ranked) // _GALLERY) or 1]
            ),
        }
        title = escape(f"{self._model.label}: diagnostics")
        body = "".join(f"<h2>{name}</h2>{content}" for name, content in sections.items() if content)
        folder.mkdir(parents=True, exist_ok=True)
        page = folder / "report.html"
        head = f'<meta charset="utf-8"><title>{title}</title>'
        page.write_text(
            f"<!doctype html>{head}<style>{_STYLE}</style><h1>{title}</h1>{body}", "utf-8"
        )
        cv2.imwrite(str(folder / "hierarchy.png"), np.hstack(self._levels()))
        return page

    def _levels(self) -> list[Image]:
        """Draw each level's parts, joined to their children."""
        model, structure, pictures = self._model, self._model.structure, []
        zoom = model.picture.shape[1] / model.shape[1]
        places = ((structure.places(model.shapes[0]) + 0.5) * zoom).astype(int).tolist()
        for level in sorted(set(structure.levels)):
            picture = (0.6 * model.picture).astype(np.uint8)
            parts = [part for part, own in enumerate(structure.levels) if own == level]
            for rank, part in enumerate(parts):
                colour = hue(rank / len(parts))
                for child in structure.children[part]:
                    cv2.line(picture, places[part], places[child], colour, 1, cv2.LINE_AA)
                    cv2.circle(picture, places[child], 2, colour, -1, cv2.LINE_AA)
                cv2.circle(picture, places[part], 3 + level, colour, -1, cv2.LINE_AA)
                if f"{structure.names[part]}a" in structure.hierarchy.names:
                    cv2.circle(picture, places[part], 7 + level, (255, 255, 255), 1, cv2.LINE_AA)
            pictures.append(picture)
        return pictures

    def _hierarchy(self) -> str:
        figures = (
            _figure(picture, f"level {level}") for level, picture in enumerate(self._levels())
        )
        has_or = len(self._model.structure.hierarchy.names) > len(self._model.parents)
        return "".join(figures) + "<p>A white ring marks an OR of two postures.</p>" * has_or

    def _costs(self) -> str:
        diagnosis = self._diagnosis
        if not diagnosis.windows:
            return "<p>This needs pictures with masks or points, in which a window opens.</p>"
        rows = [
            {
                "level": str(height),
                "parts": str(level.parts),
                "proposals a part": f"{len(level.rows) / level.parts / diagnosis.pictures:.1f}",
                "ms a part": f"{1000 * level.seconds / level.parts / diagnosis.pictures:.3f}",
                "ms a picture": f"{1000 * level.seconds / diagnosis.pictures:.2f}",
            }
            for height, level in enumerate(diagnosis.levels)
        ]
        windows = diagnosis.windows / diagnosis.pictures
        return charts.table(rows[::-1]) + f"<p>Over the {windows:.1f} windows of a picture.</p>"

    def _curves(self) -> str:
        curves = {
            f"level {height}": level.curve(self._diagnosis.pictures)[min(4, len(level.rows) - 1) :]
            for height, level in enumerate(self._diagnosis.levels)
            if level.rows
        }
        note = "<p>A part is right within 5 pixels, and 2.5 more for each level.</p>"
        return charts.lines(curves, "recall", "precision") + note if curves else ""

    def _learning(self, test_error: str) -> str:
        history = self._model.history
        if not len(history):
            return "<p>With so few examples this is the default HDT, whose weights are all 1.</p>"
        curves = [np.column_stack([np.arange(len(history)), column]) for column in history.T]
        chosen = int(history[:, 2].argmin())
        errors = {"epoch chosen": str(chosen), "training": f"{history[chosen, 0]:.1f}"}
        errors |= {"validation": f"{history[chosen, 2]:.1f}", "test": test_error}
        axes = "epoch", "leaf error (pixels)"
        return (
            charts.lines({"averaged, training": curves[0], "plain, training": curves[1]}, *axes)
            + charts.lines(
                {"averaged, validation": curves[2], "plain, validation": curves[3]}, *axes
            )
            + charts.table([errors])
            + "<p>Mean leaf error in pixels. Training and validation start from windows near the "
            "true ones; the test is on whole pictures.</p>"
        )

    def _weights(self) -> str:
        model, structure = self._model, self._model.structure
        kinds = np.array(
            [name.split(": ")[1].split()[0] for name in structure.hierarchy.weight_names]
        )
        shape = {
            kind: model.hdt_weights[kinds == kind].mean()
            for kind in ("map", "missing", "vertical", "triplet")
        }
        figures = [charts.bars(shape, "The hierarchy's terms, on average")]
        groups = {
            "All leaves": np.s_[: structure.leaves],
            "Higher parts": np.s_[structure.leaves :],
        }
        groups |= {
            f"Leaf {structure.names[leaf]}": np.s_[leaf : leaf + 1]
            for leaf in (0, structure.leaves // 2)
        }
        for caption, parts in groups.items() if model.bank is None else ():
            means = model.term_weights[parts, :-2].mean(0)
            best = {TERMS[term]: means[term] for term in np.argsort(-np.abs(means))[:8]}
            figures.append(charts.bars(best, f"{caption}: the weightiest features"))
        return "".join(figures)


def _figure(picture: Image, caption: str) -> str:
    data = base64.b64encode(small_jpeg(picture, _THUMBNAIL)).decode()
    image = f'<img alt="" src="data:image/jpeg;base64,{data}">'
    return f'<figure class="small">{image}<figcaption>{escape(caption)}</figcaption></figure>'
