"""The packages that a plain install leaves out, and the extras in `setup.cfg` that bring them."""

import importlib.util
import re
from pathlib import Path

from zipa.errors import ZipaError

EXTRA_WITH = {"janome": "japanese", "pyarrow": "corpora", "scipy": "corpora", "transformers": "transformers"}
_WITHOUT_DEPENDENCIES = "panphon", "epitran"
"""`setup.cfg` says why."""


def package_data(name: str) -> Path:
    """The data folder of a package that is too slow to import, or that changes the process when it is."""
    package = importlib.util.find_spec(name)
    if not (package and package.origin):
        raise ZipaError(how_to_install(ModuleNotFoundError(name=name)))
    return Path(package.origin).with_name("data")


def how_to_install(error: ModuleNotFoundError) -> str:
    """One line for a package that could not be imported."""
    # An error that PyTorch passes on from a loader worker has only its text.
    named = error.name or next(iter(re.findall(r"No module named '([^']+)'", str(error))), "")
    package = named.partition(".")[0]
    if extra := EXTRA_WITH.get(package):
        return f"this needs the Python package '{package}'; in zipa's folder, run: pip install \".[{extra}]\""
    if package in _WITHOUT_DEPENDENCIES:
        return (
            f"this needs the Python package '{package}'; run: pip install --no-deps {' '.join(_WITHOUT_DEPENDENCIES)}"
        )
    return f"this needs the Python package '{package}'; install zipa with its dependencies"
