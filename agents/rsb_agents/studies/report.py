"""The files in a study's folder."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from rsb import VERIFIER_VERSION
from rsb.support import replace_file
from rsb_agents.evaluation import REPORT_FILE, as_markdown, drawn

from .curves import Curve
from .findings import Finding, cells_of
from .folders import PLOT_FILE, TABLE_FILE
from .plot import plot_curves, plot_ratios
from .study import Study, differing_settings


def write_report(
    study: Study, findings: Sequence[Finding], curves: Mapping[str, Mapping[str, Curve]], notes: Sequence[str],
    folder: Path,
) -> None:  # fmt: skip
    cells = cells_of(study, findings)
    replace_file(folder / TABLE_FILE, f"{as_markdown(cells)}\n{as_markdown([['notes'], *([note] for note in notes)])}")
    picture, ratios = drawn(lambda: plot_ratios(study, findings), "png", "svg")
    replace_file(folder / PLOT_FILE, picture)
    pictures = {"ratios": ratios, "curves": drawn(lambda: plot_curves(curves), "svg")[0]}
    template = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True).get_template(REPORT_FILE)
    page = template.render(
        study=study, cells=cells, notes=notes, settings=differing_settings(study), verifier=VERIFIER_VERSION,
        **{name: base64.b64encode(content).decode() for name, content in pictures.items()},
    )  # fmt: skip
    replace_file(folder / REPORT_FILE, page)
