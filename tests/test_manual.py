"""The manual's links lead somewhere, and its reference names all that the code has."""

import re
from pathlib import Path

import pytest
import typer

import hdtcore
from hdtd.cli import app
from hdtd.config import Config
from hdtd.metrics import Metrics
from hdtd.sections import Section

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("hdtcore/models/*.md")]


def prose(path):
    return re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def code_words(page):
    spans = re.findall(r"`([^`]+)`", prose(ROOT / "docs" / page))
    return set(re.findall(r"[\w-]+", " ".join(spans)))


def subclasses(kind):
    return [each for child in kind.__subclasses__() for each in (child, *subclasses(child))]


def commands(group):
    for command in group.commands.values():
        yield from commands(command) if hasattr(command, "commands") else [command]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_exist(page):
    for file, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/(\w+\.md)", prose(ROOT / "README.md")))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}


def test_every_key_is_in_the_configuration_page():
    tables = subclasses(Section)
    assert Config in tables
    fields = [field for table in tables for field in table.model_fields.items()]
    keys = {field.alias or name for name, field in fields}
    assert keys - code_words("configuration.md") == set()


def test_every_command_and_option_is_described():
    words = code_words("commands.md") | code_words("events.md")
    for command in commands(typer.main.get_command(app)):
        names = [(option.secondary_opts or option.opts)[0] for option in command.params]
        assert {command.name, *(name for name in names if name.startswith("--"))} - words == set()


def test_the_metrics_page_has_exactly_the_daemons_series():
    suffixes = {"counter": "_total", "info": "_info"}
    series = {one.name + suffixes.get(one.type, "") for one in Metrics().registry.collect()}
    listed = {word for word in code_words("metrics.md") if word.startswith("hdtd_")}
    assert listed == {name for name in series if name.startswith("hdtd_")}


def test_the_library_page_names_all_that_is_public():
    members = [name for name in dir(hdtcore.Stream("plates")) if not name.startswith("_")]
    assert {*hdtcore.__all__, *members} - code_words("library.md") == set()
