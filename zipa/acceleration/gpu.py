"""Two defaults of a GPU's libraries that do not suit speech, or clusters."""

import os
import tempfile
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

_NODE_FOLDER = Path("/tmp")
"""Unlike the home folder, and often `TMPDIR`, this is not shared between nodes."""


def attention_without_planning(device: torch.device) -> AbstractContextManager[object]:
    """cuDNN's attention plans anew for each shape, at up to a second each, and each batch has its own shape."""
    others = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(others) if device.type == "cuda" else nullcontext()


def keep_caches_on_the_node() -> None:
    """Ranks that compile into one folder on NFS or Lustre crash. A folder that the user has chosen is kept."""
    if not os.access(_NODE_FOLDER, os.W_OK) or not hasattr(os, "getuid"):
        return
    folder = _NODE_FOLDER / f"zipa-compiled-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():  # its owner could put any code there
        folder = Path(tempfile.mkdtemp(dir=_NODE_FOLDER))
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(folder / "inductor"))
    os.environ.setdefault("TRITON_CACHE_DIR", str(folder / "triton"))
