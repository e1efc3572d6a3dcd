"""Rendering a report as Markdown and HTML pages, with their tables and figures."""

import base64
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from tokclaims.formatting import escape_markdown, format_cell, format_megabytes
from tokclaims.report.page import PageBuilder
from tokclaims.verdicts.messages import explain_verdict
from tokclaims.verdicts.summaries import count_outcomes, format_verdict, group_claims_by_kind

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
#: Shapes as well as colours, so that verdicts can be told apart in grey.
VERDICT_MARKS = {
    "Confirmed": "✓",
    "Partly confirmed": "◐",
    "Not confirmed": "✗",
    "Could not test": "○",
}

# The only markup that a report's text may hold.
_COMMAND = re.compile(r"`((?:pytest|tokclaims) [\w ./-]+)`")


def render_report(
    report: Mapping[str, Any], template: Path = TEMPLATE_DIRECTORY / "page.jinja"
) -> dict[str, bytes]:
    """Return the files of the findings page of `report`, by relative path.

    `template` may extend the default page with a suite's own prose.
    """
    page = PageBuilder(report)

    def build_data_uri(path: str) -> str:
        media_type = "text/csv;charset=utf-8" if path.endswith(".csv") else "image/svg+xml"
        return f"data:{media_type};base64,{base64.b64encode(page.files[path]).decode()}"

    environment = Environment(
        loader=FileSystemLoader([TEMPLATE_DIRECTORY, template.parent]),
        autoescape=lambda name: name == "html.jinja",
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "html": _format_html,
        "md": _format_markdown,
        "data_uri": build_data_uri,
        "cell": format_cell,
        "megabytes": format_megabytes,
        "paragraphs": _split_paragraphs,
        "shell": shlex.join,
        "sentence": _format_sentence,
        "records": lambda rows, *keys: [dict(zip(keys, row, strict=True)) for row in rows],
    }
    environment.globals |= {
        "verdict_marks": VERDICT_MARKS,
        "count_outcomes": count_outcomes,
        "group_claims_by_kind": group_claims_by_kind,
        "explain_verdict": explain_verdict,
        "format_verdict": format_verdict,
    }
    for name, macros in (("README.md", "markdown.jinja"), ("index.html", "html.jinja")):
        context = {
            "report": report,
            "page": page,
            "markup": environment.get_template(macros).module,
        }
        text = environment.get_template(template.name).render(context)
        page.files[name] = (re.sub(r"\n{3,}", "\n\n", text).strip() + "\n").encode()
    return page.files


def _split_paragraphs(text: str) -> list[str]:
    parts = re.split(r"\n\s*\n", str(text))
    return [part.strip().replace("\n", " ") for part in parts if part.strip()]


def _format_sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def _format_html(text: object) -> Markup:
    html = _COMMAND.sub(r"<code>\1</code>", str(escape(format_cell(text))))
    return Markup(html.replace("│", "<i>│</i><wbr>"))


def _format_markdown(text: object) -> str:
    """Escape `text` for GitHub, which also interprets "#", URLs, mentions and emoji codes."""
    parts = _COMMAND.split(format_cell(text))
    parts[1::2] = [f"`{command}`" for command in parts[1::2]]
    parts[::2] = [escape_markdown(f"x{part}x")[1:-1] for part in parts[::2]]
    return re.sub(r"#|:(?=\S)|@", lambda match: "\\" + match[0], "".join(parts))
