"""The code of earlier releases, from the repository's history."""

import io
import subprocess
import tarfile

import pytest
from outside import ROOT

COMMITS = {"0.2.0": "d5a9f44", "0.3.0": "37b969f", "0.5.0": "9cd3a89"}


def unpack(release, folder):
    command = ["git", "archive", COMMITS[release], "zipa", "egs"]
    archived = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    if archived.returncode:
        pytest.skip("needs the repository's history")
    with tarfile.open(fileobj=io.BytesIO(archived.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder
