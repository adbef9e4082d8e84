"""Finding espeak-ng's library, and running a program that loads it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from zipa.g2p.method import Unavailable

_LIBRARIES = "lib*/libespeak-ng.so.1", "lib/*/libespeak-ng.so.1", "lib/libespeak-ng.dylib", "*/libespeak-ng.dll"


def run_worker(script: str, argument: str, text: str) -> subprocess.CompletedProcess[bytes]:
    """The script is given the library, its data folder and `argument`, and reads `text`."""
    library, env, data = _library(), dict(os.environ), ""
    if (library.parent / "espeak-ng-data").is_dir():  # it may have been unpacked, not installed
        data = str(library.parent)
        folders = data, f"{data}/pulseaudio", os.environ.get("LD_LIBRARY_PATH")
        env["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    command = sys.executable, "-I", "-S", script, str(library), data, argument
    return subprocess.run(command, input=text.encode(), capture_output=True, env=env, check=False)


def _library() -> Path:
    """It is found by way of the program, which is on the path or beside Python."""
    program = shutil.which("espeak-ng") or shutil.which("espeak-ng", path=Path(sys.executable).parent)
    if not program:
        raise Unavailable("espeak-ng is not installed; install the system's package of that name")
    prefix = Path(program).resolve().parents[1]
    return next((path for pattern in _LIBRARIES for path in prefix.glob(pattern)), Path("libespeak-ng.so.1"))
