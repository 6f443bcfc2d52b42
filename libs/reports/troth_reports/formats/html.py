"""Self-contained HTML, with no script. Autoescaping keeps users' text as text.

Jinja loads with the first page that is drawn, so that other formats never pay for it.
"""

from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from troth_reports import formatting

if TYPE_CHECKING:
    from jinja2 import Environment
    from markupsafe import Markup


def stylesheet() -> str:
    """Every rule is under `.troth-report`, so a page of another design can hold a section."""
    return (files("troth_reports") / "templates" / "report.css").read_text("utf-8")


def section(template: str, **values: Any) -> "Markup":
    """A filled template, which another template can hold without escaping it again."""
    from markupsafe import Markup

    return Markup(_environment().get_template(template).render(values))


def page(title: str, body: "Markup") -> str:
    return str(section("page.html", title=title, body=body))


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("troth_reports"),
        autoescape=True,
        finalize=formatting.in_reading_order,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"fmt": formatting, "zip": zip}
    return environment
