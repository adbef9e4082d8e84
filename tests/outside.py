"""Reference outputs and real speech, which are not part of the project."""

import os
from pathlib import Path

import pytest
from safetensors.torch import load_file

ROOT = Path(__file__).parent.parent


def shared(name):
    path = Path(os.environ.get("ZIPA_SHARED", ROOT.parent / "shared")) / name
    if not path.exists():
        pytest.skip(f"needs {name}; point ZIPA_SHARED at the reference material")
    return path


def golden(name):
    return load_file(shared(f"golden/{name}.safetensors"))


def assert_matches(found, expected):
    assert found.shape == expected.shape
    assert (found - expected).abs().max() <= 1e-4 * expected.abs().max()
