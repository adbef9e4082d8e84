"""Writing a model into a user's folder, for other programs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from zipa.backends.onnx_files import open_export
from zipa.console import log
from zipa.errors import ZipaError
from zipa.export.checking import check_against_pytorch
from zipa.export.graphs import describe, graph_files
from zipa.models import foreign, icefall, licences
from zipa.models.model import PhoneModel
from zipa.models.store import model_digest
from zipa.outputs import Output


def to_icefall(model: PhoneModel, out: Path, inputs: Sequence[Path] = ()) -> list[str]:
    state = icefall.state_dict(model)
    with _drafted(model, model_digest(model), Output(out, "export", inputs), ["model.pth"]) as draft:
        foreign.write_state_dict(state, foreign.Notes(model.tokens.digest(), model.sources), draft / "model.pth")
        return sorted(path.name for path in draft.iterdir())


def to_onnx(model: PhoneModel, out: Path, precision: str, inputs: Sequence[Path] = ()) -> list[str]:
    """Nothing is kept unless it gives PyTorch's results."""
    if model.decoder:
        log.info("the attention decoder is left out; the export decodes with CTC")
    description, output = describe(model.eval(), precision), Output(out, "export", inputs)
    _refuse_another_model(out, description.digest)
    files = list(graph_files(model, description, precision))
    with _drafted(model, description.digest, output, [file.name for file in files]) as draft:
        while files:  # each is freed once it is written
            files.pop().save(draft)
        difference = check_against_pytorch(model, open_export(draft, precision), precision)
        log.info("checked against PyTorch: it differs by %.2g of the outputs' spread", difference)
        return sorted(path.name for path in draft.iterdir())


def _stamp(digest: str) -> str:
    return f"Model: {digest}\n"


def _refuse_another_model(out: Path, digest: str) -> None:
    licence = out / licences.FILE_NAME
    occupied = any(any(out.glob(pattern)) for pattern in ("tokens.txt", "*.onnx", "model.*", "model"))
    if occupied and not (licence.exists() and licence.read_bytes().endswith(_stamp(digest).encode())):
        raise ZipaError(f"{out} holds another model; choose a new folder")


@contextmanager
def _drafted(model: PhoneModel, digest: str, output: Output, names: list[str]) -> Iterator[Path]:
    """Yield a folder whose files then move to the output, which may hold other forms of this model only."""
    _refuse_another_model(output.folder, digest)
    with output.replacing("tokens.txt", licences.FILE_NAME, *names) as draft:
        model.tokens.save(draft / "tokens.txt")
        licences.write_licences(model.sources, draft, _stamp(digest))
        yield draft
