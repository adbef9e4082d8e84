"""What a run shows of itself: `log.jsonl`, TensorBoard and the terminal."""

import html
import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from zipa.console import log, progress_bar
from zipa.files import write_text

_BAR_STEPS = 1000


class Monitor:
    def __init__(self, folder: Path, step: int) -> None:
        """Carry on after `step`. Entries beyond it belong to work that was lost, and are removed."""
        self._path = folder / "log.jsonl"
        lines = self._path.read_text("utf-8").splitlines(keepends=True) if self._path.exists() else []
        write_text(
            self._path, "".join(line for line in lines if line.endswith("\n") and json.loads(line)["step"] <= step)
        )
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=step + 1)
        self._bar = progress_bar()
        self._task = self._bar.add_task("training", total=_BAR_STEPS)
        self._bar.start()

    def advance(self, step: int, share_done: float) -> None:
        self._bar.update(self._task, completed=step, total=max(step, round(step / max(share_done, 1e-9))))

    def record(self, step: int, values: Mapping[str, float]) -> None:
        finite = {name: value for name, value in values.items() if math.isfinite(value)}
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"step": step, **finite}) + "\n")
        for name, value in finite.items():
            self._board.add_scalar(
                name.replace("dev_", "dev/") if name.startswith("dev_") else f"train/{name}", value, step
            )
        summary = f"loss {values.get('loss', math.nan):.3f}, {values['audio_per_second']:.0f} s of audio a second"
        self._bar.update(self._task, description=summary)
        if "dev_per" in values:
            log.info("step %d: %s, dev PER %.2f%%", step, summary, values["dev_per"])
        elif self._bar.disable:
            log.info("step %d: %s", step, summary)

    def show_samples(self, step: int, samples: Iterable[tuple[str, str, str]]) -> None:
        """Show (id, reference, hypothesis). TensorBoard reads Markdown, so they go in an escaped block."""
        text = "\n\n".join(f"{name}\nref: {reference}\nhyp: {hypothesis}" for name, reference, hypothesis in samples)
        self._board.add_text("dev/samples", f"<pre>{html.escape(text)}</pre>", step)

    def close(self) -> None:
        self._bar.stop()
        self._board.close()
