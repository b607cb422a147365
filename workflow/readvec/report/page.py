"""report.html: one file that needs no network, and may not use one."""

import base64
import hashlib
from pathlib import Path

import jinja2

from readvec.cohort.findings import NAMED, SIGNIFICANT, listed
from readvec.cohort.flags import DROPS, FLAGS, samples_by_flag
from readvec.common.amounts import counted
from readvec.common.errors import some_of
from readvec.common.files import atomic
from readvec.report.content import Content
from readvec.report.methods import facts_of

_ASSETS = Path(__file__).parent / "assets"
# They make one script, in which each may use those before it.
_SCRIPTS = (
    "text",
    "elements",
    "downloads",
    "table",
    "colours",
    "chart",
    "figure",
    "samples",
    "ranking",
    "clusters",
    "labels",
    "main",
)


def write_report(content: Content, path: Path) -> None:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters |= {
        "counted": counted,
        "listed": listed,
        "some_of": some_of,
        "commas": "{:,.0f}".format,
    }
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    script = "\n".join(['"use strict";', *((_ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)])
    study = content.study
    page = templates.get_template("page.html.j2").render(
        facts_of(content),
        content=content,
        study=study,
        model=content.model,
        settings=study.cohort.settings,
        row_name="read" if study.cohort.settings["unit"] == "read" else "window",
        clusters=len(content.clusters),
        raised={flag: FLAGS[flag] for flag in samples_by_flag(content.quality["flags"].to_dict())},
        drops=DROPS,
        named=NAMED,
        significant=SIGNIFICANT,
        data=content.for_script(),
        style=(_ASSETS / "page.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with atomic(path) as partial:
        partial.write_text(page, "utf-8")
