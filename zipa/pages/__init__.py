"""Reports as single HTML files, with no scripts and nothing to fetch."""

from pathlib import Path

import jinja2

from zipa.files import write_text


def write_page(path: Path, template: str, **values: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("zipa", "pages"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["grouped"] = "{:,}".format
    write_text(path, environment.get_template(template).render(values))
