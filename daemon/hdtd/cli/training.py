"""The commands under `hdtd train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from hdtd.cli.options import Points

app = typer.Typer(rich_markup_mode=None, help="Train a model.")

Images = Annotated[Path, Option(metavar="DIR", help="The pictures, or one picture.")]
Masks = Annotated[Path | None, Option(metavar="DIR", help="Their masks, or one mask.")]
Out = Annotated[Path, Option(metavar="MODEL", help="The file to write.")]
Work = Annotated[Path | None, Option(metavar="DIR", help="For checkpoints, by default MODEL.work.")]
Start = Annotated[
    str | None, Option("--from", metavar="NAME", help="Fine-tune a shipped model, or one by path.")
]
Effort = Annotated[float, Option(min=0.0001, max=1000, help="Scales the length of every stage.")]
Seed = Annotated[int, Option(min=0, help="Of every random choice.")]
Fonts = Annotated[Path, Option(metavar="DIR", help="Searched for the renderer's fonts.")]


@app.command("plates")
def train_plates(
    data: Annotated[Path, Option(metavar="DIR", help="Holds crops/train and scenes/train.")],
    out: Out = Path("plates.hdt"),
    work: Work = None,
    start: Start = None,
    effort: Effort = 1.0,
    fonts: Fonts = Path("/usr/share/fonts"),
    seed: Seed = 0,
) -> None:
    """Rebuild or fine-tune the plate model. Run it again to resume."""
    from hdtd.commands.train import Request, train_plate_model

    train_plate_model(Request(data, out, work, start, effort, seed), fonts)


@app.command("faces")
def train_faces(
    data: Annotated[Path, Option(metavar="DIR", help="Holds landmarks/train and scenes/train.")],
    out: Out = Path("faces.hdt"),
    work: Work = None,
    start: Start = None,
    effort: Effort = 1.0,
    seed: Seed = 0,
) -> None:
    """Rebuild or fine-tune the face model. Run it again to resume."""
    from hdtd.commands.train import Request, train_face_model

    train_face_model(Request(data, out, work, start, effort, seed))


@app.command("object")
def train_object(
    images: Images,
    out: Out,
    masks: Masks = None,
    points: Points = None,
    val: Annotated[
        Path | None,
        Option(metavar="DIR", help="Holds images/ and masks/ to choose the weights on."),
    ] = None,
    dictionary: Annotated[
        Literal["classic", "learned"] | None,
        Option(help="By default learned, from 30 examples on and with the train extra."),
    ] = None,
    label: Annotated[str | None, Option(help="The object's name, by default MODEL's stem.")] = None,
    leaves: Annotated[int, Option(min=3, max=128, help="Points along the boundary.")] = 24,
    work: Work = None,
    effort: Effort = 1.0,
    seed: Seed = 0,
) -> None:
    """Teach an object from one or many pictures and masks, matched by stem."""
    from hdtd.commands.teach import ObjectOptions, teach_object
    from hdtd.commands.train import Request

    options = ObjectOptions(
        masks=masks,
        points=points,
        validation=val,
        dictionary=dictionary,
        label=label,
        leaves=leaves,
    )
    teach_object(Request(images, out, work, None, effort, seed), options)


@app.command("regions")
def train_regions(
    images: Images,
    out: Out,
    masks: Masks = None,
    classes: Annotated[
        int | None, Option(min=2, max=64, metavar="N", help="Find this many, with no masks.")
    ] = None,
    names: Annotated[
        Path | None, Option(metavar="FILE", help="A class a line; by default a classes.txt nearby.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Learn to label every pixel, from label images (255 is unlabelled) or from none."""
    from hdtd.commands.teach import teach_regions

    teach_regions(images, masks, out, classes=classes, names=names, seed=seed)
