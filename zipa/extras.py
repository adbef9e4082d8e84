"""The packages that a plain install leaves out, and the extras in `setup.cfg` that bring them."""

import re

EXTRA_WITH = {"pyarrow": "corpora", "scipy": "corpora", "transformers": "transformers"}


def how_to_install(error: ModuleNotFoundError) -> str:
    """One line for a package that could not be imported."""
    # An error that PyTorch passes on from a loader worker has only its text.
    named = error.name or next(iter(re.findall(r"No module named '([^']+)'", str(error))), "")
    package = named.partition(".")[0]
    if extra := EXTRA_WITH.get(package):
        return f"this needs the Python package '{package}'; in zipa's folder, run: pip install \".[{extra}]\""
    return f"this needs the Python package '{package}'; install zipa with its dependencies"
