"""A page as one HTML file that needs nothing beside it, and its plots as PNG files."""

import base64
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup, escape

from ckptbench.backends import backend_named
from ckptbench.report.figures import png
from ckptbench.report.page import KIND_TONES, Page, Table, first_rows
from ckptbench.report.spans import TextSpan, spans, without_backticks
from ckptbench.report.terms import Glossary
from ckptbench.results.manifest import Manifest
from ckptbench.support.processes import forking_cores, mapped

_SHOWN_PACKAGES = ("langgraph", "langchain-core")


class Picture(NamedTuple):
    """A picture is a drawn plot, as the HTML holds it."""

    base64: str
    title: str


def _marked(parts: Iterable[TextSpan]) -> Markup:
    return Markup().join(
        Markup("<code>{}</code>").format(part.text) if part.is_code else escape(part.text)
        for part in parts
    )


def _groups(table: Table) -> list[tuple[str, int]]:
    """The titles above the columns' own, each with the number of columns under it."""
    groups = [column.group for column in table.shown]
    return [(name, len(list(run))) for name, run in itertools.groupby(groups) if any(groups)]


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ckptbench.report", "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "marked": _marked,
    "prose": lambda sentence: _marked(spans(sentence)),
    "without_backticks": without_backticks,
    "tone": lambda finding: KIND_TONES.get(finding.kind, "neutral"),
    "groups": _groups,
    "first_rows": first_rows,
}


def write_report(page: Page, manifest: Manifest, folder: Path) -> None:
    def draw(name: str) -> Picture:
        figure = page.plots[name].draw()
        data = png(figure)
        (folder / "plots" / f"{name}.png").write_bytes(data)
        return Picture(base64.b64encode(data).decode(), figure.get_suptitle())

    (folder / "plots").mkdir(exist_ok=True)
    with mapped(draw, page.plots, min(len(page.plots), forking_cores())) as drawn:
        pictures = dict(zip(page.plots, drawn, strict=True))
    html = _TEMPLATES.get_template("report.html").render(
        page=page,
        provenance=_provenance(manifest),
        pictures=pictures,
        terms=Glossary(page).for_page(),
    )
    (folder / "report.html").write_text(html, encoding="utf-8")


def fragment(page: Page) -> str:
    """The answer and the short tables, for a notebook."""
    return _TEMPLATES.get_template("fragment.html").render(page=page)


def _provenance(manifest: Manifest) -> dict[str, str]:
    """How a result was made, in words."""
    machine, said = manifest.machine, {"Command": manifest.command}
    for label, found in manifest.environments.items():
        packages = [
            f"{name} {version}"
            for name, version in found.packages.items()
            if name.startswith(_SHOWN_PACKAGES) or name == "langchain"
        ]
        text = ", ".join([f"Python {found.python}", *packages])
        if frequency := found.default_snapshot_frequency:
            text += f"; default snapshot frequency {frequency}"
        said[f"Environment: {label}"] = text
    for name, server in manifest.servers.items():
        backend = backend_named(name)
        where = ", a private server" if server.private else ", a given server"
        said[backend.title] = server.version + (where if backend.has_server else "")
    said["Machine"] = (
        f"{machine.cores} cores of {machine.processor}, {machine.system}; "
        f"ckptbench {manifest.ckptbench}, {manifest.started}"
    )
    return said
