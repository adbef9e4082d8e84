"""The training loop, for any model and objective, on any number of ranks."""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack, closing
from pathlib import Path

import torch
from msgspec.structs import replace
from torch import Tensor

from zipa.console import log
from zipa.data.batches import Batch
from zipa.data.held_out import held_out_sets, read_held_out
from zipa.data.index import CutIndex, training_cuts
from zipa.data.orthographic_units import learn_spelling
from zipa.data.sampler import Cursor, Step
from zipa.errors import UNREADABLE, AudioError, ZipaError, some
from zipa.inference.engine import TorchEngine
from zipa.inference.recogniser import Recogniser, transcribe_each
from zipa.models.store import model_places, read_weights
from zipa.report import Report
from zipa.scoring.score import Comparison
from zipa.training.config import TrainConfig, as_dotted
from zipa.training.experiment import Experiment, Progress, read_optimiser_state
from zipa.training.identity import FORMAT_VERSION, Identity
from zipa.training.learner import Learner
from zipa.training.loader import Loader
from zipa.training.monitor import Monitor
from zipa.training.start import Inputs, Start, first_model
from zipa.training.stopping import on_stop_signal
from zipa.training.world import World

MOST_BAD_STEPS = 10
"""A run stops after this many steps in a row with a gradient that is not finite."""
_SAMPLES_SHOWN = 8
Loaded = list[tuple[Batch, Report]]


def train(config: TrainConfig, inputs: Inputs, folder: Path, world: World, start_over: bool = False) -> bool:
    """Train, or carry on training, in `folder`. Returns False if a signal stopped the run before its end."""
    experiment = Experiment(folder, _places(config, inputs))
    stop_requested = threading.Event()
    with ExitStack() as stack:
        stack.enter_context(on_stop_signal(stop_requested.set))
        world.on_leader(lambda: stack.enter_context(experiment.claimed()))
        start = first_model(config, inputs)
        loaders = _loaders(start, inputs, world)
        identity = Identity(loaders, start.model.tokens.symbols, start.init_digest, start.pretrained_digest)
        if world.on_leader(lambda: experiment.has_finished(start.config, identity)):
            world.on_leader(lambda: experiment.finished.add_licences(start.model.sources))
            log.info("%s is already trained with these settings and inputs", folder / "model")
            return True
        dev = CutIndex(inputs.data / "dev", inputs.run_commands) if (inputs.data / "dev").exists() else None
        return Trainer(start, identity, dev, experiment, world, start_over).run(stop_requested)


def _places(config: TrainConfig, inputs: Inputs) -> list[Path]:
    """What the run reads, and so must not change."""
    named = inputs.data, inputs.pseudo, config.tokens, config.pretrained, config.augment.noise, *inputs.config_files
    return [*map(Path, filter(None, named)), *(model_places(inputs.init) if inputs.init else ())]


def _loaders(start: Start, inputs: Inputs, world: World) -> list[Loader]:
    model, config = start.model, start.config
    indexes = [training_cuts(data, inputs.run_commands) for data in (inputs.data, inputs.pseudo) if data]
    spelling = learn_spelling(indexes[0], model.spelling.out_features) if model.spelling else None
    noises = CutIndex(Path(config.augment.noise), inputs.run_commands).require_rows() if config.augment.noise else None
    held_out = read_held_out(held_out_sets(inputs.data))
    return [
        Loader(index, model, config, world, pseudo=number > 0, spelling=spelling, held_out=held_out, noises=noises)
        for number, index in enumerate(indexes)
    ]


class Trainer:
    def __init__(
        self,
        start: Start,
        identity: Identity,
        dev: CutIndex | None,
        experiment: Experiment,
        world: World,
        start_over: bool,
    ) -> None:
        model, config = start.model, start.config
        self.config, self.experiment, self.world = config, experiment, world
        self.loaders, self.dev = identity.loaders, dev
        data_digest = identity.digest(FORMAT_VERSION)
        resumed = world.on_leader(lambda: experiment.resume_point(config, identity, start_over))
        self.learner = Learner(model, config, world.device, self.loaders[0].epoch_seconds)
        self.progress = Progress(
            as_dotted(config), data_digest, [Cursor(0, 0, world.size)] * len(self.loaders), Report()
        )
        for loader in self.loaders:
            self.progress.report.merge(loader.excluded)
        if resumed:
            checkpoint, progress = resumed
            self.progress = replace(
                progress, settings=as_dotted(config), data_digest=data_digest, format_version=FORMAT_VERSION
            )
            model.load_state_dict(read_weights(checkpoint))
            self.learner.optimiser.load_state_dict(read_optimiser_state(checkpoint))
            log.info("resuming from step %d", self.progress.step)
        world.on_leader(lambda: experiment.begin(config))

        self._monitor: Monitor | None = None
        # Since the last look at the device:
        self._unchecked: list[tuple[list[Step], Tensor]] = []
        self._report = Report()
        self._sums: dict[str, Tensor] = {}
        self._logged = self.progress.all_seconds, self.progress.elapsed
        self._bad_steps: list[list[Step]] = []
        self._norm = 0.0

    def run(self, stop_requested: threading.Event) -> bool:
        if self._share_done() < 1:
            self._announce()
            self.world.together(self._prepare)
            with ExitStack() as stack:
                if self.world.leads:
                    self._monitor = stack.enter_context(closing(Monitor(self.experiment.folder, self.progress.step)))
                self._loop(stop_requested)
            for loader in self.loaders if self.world.leads else ():
                loader.readability.warn()
        if self._share_done() < 1:
            log.info("stopped and saved at step %d; the same command carries on", self.progress.step)
            return False
        steps = self.world.on_leader(
            lambda: self.experiment.write_model(self.config, self.progress, self.learner.model.sources)
        )
        log.info("wrote %s, the mean of steps %s", self.experiment.folder / "model", ", ".join(map(str, steps)))
        return True

    def _announce(self) -> None:
        parameters = sum(parameter.numel() for parameter in self.learner.model.parameters())
        passes = f"{self.world.size} × {self.loaders[0].passes} passes of up to {self.config.max_duration:g} s a step"
        cuts = " labelled and ".join(str(len(loader.sampler.rows)) for loader in self.loaders)
        cuts += " pseudo-labelled cuts" if self.loaders[1:] else " cuts"
        log.info("%s parameters on %s; %s; %s", f"{parameters:,}", self.world.device, cuts, passes)
        for loader in self.loaders:
            for reason, count in loader.excluded.total().dropped.items():
                log.info("left out %d cuts of %s: %s", count, loader.index.source, reason)
        if self.dev is None:
            log.info("there is no dev split, so there will be no validation")

    def _prepare(self) -> None:
        hardest = [loader.batches[indices][0] for loader in self.loaders for indices in loader.sampler.hardest()]
        self.learner.prepare(hardest, steps_left=float("inf"))

    def _steps(self) -> Generator[tuple[list[Step], list[Loaded]], None, None]:
        """Each step's part of each loader, and this rank's batches from each."""
        with ExitStack() as stack:
            pairs = zip(self.loaders, self.progress.cursors, strict=True)
            for parts in zip(
                *(stack.enter_context(closing(loader.steps(cursor))) for loader, cursor in pairs), strict=True
            ):
                yield [step for step, _ in parts], [loaded for _, loaded in parts]

    def _loop(self, stop_requested: threading.Event) -> None:
        config, progress = self.config, self.progress
        began = time.monotonic() - progress.elapsed
        with closing(self._steps()) as steps:
            for step, by_loader in steps:
                loaded = list(itertools.chain(*by_loader))
                sums, norm = self.learner.step(
                    [batch for batch, _ in loaded], progress.audio_seconds, self._share_done()
                )
                self._unchecked.append((step, norm))
                for name, value in sums.items():
                    self._sums[name] = self._sums.get(name, 0) + value.nan_to_num(0, 0, 0) * norm.isfinite()
                for _, report in loaded:
                    self._report.merge(report)
                progress.step += 1
                progress.cursors = [part.after for part in step]
                labelled, *pseudo = map(Loader.seconds, self.loaders, step)
                progress.audio_seconds += labelled
                progress.pseudo_seconds += sum(pseudo)
                faults = list(map(_unreadable, by_loader))
                stopping, progress.elapsed, any_faults = self.world.largest(
                    stop_requested.is_set(), time.monotonic() - began, any(faults)
                )
                self._check_audio(step, self.world.gather(faults) if any_faults else [])

                finished = self._share_done() >= 1
                validate = finished or progress.step % config.validate_every == 0
                record = validate or stopping or progress.step % config.log_every == 0
                save = finished or stopping or progress.step % config.save_every == 0
                if record or save or len(self._unchecked) >= MOST_BAD_STEPS:
                    self._check_gradients()
                if record:
                    self._record(self._validate() if validate and not stopping else {})
                if save:
                    self._save()
                if self._monitor:
                    self._monitor.advance(progress.step, self._share_done())
                if finished or stopping:
                    return

    def _share_done(self) -> float:
        config, progress = self.config, self.progress
        amounts = progress.step, progress.audio_seconds / 3600, progress.elapsed / 60
        limits = config.max_steps, config.max_hours, config.max_minutes
        return max(amount / limit for amount, limit in zip(amounts, limits, strict=True) if limit)

    def _check_audio(self, step: list[Step], faults_by_rank: list[list[dict[str, str]]]) -> None:
        for number, (loader, part) in enumerate(zip(self.loaders, step, strict=True)):
            faults = {name: fault for rank in faults_by_rank for name, fault in rank[number].items()}
            loader.readability.note(sum(len(indices.rows) for indices in part.batches), faults)

    def _check_gradients(self) -> None:
        """Read the last few steps' norms. They are the same on all ranks, so all decide alike."""
        norms = torch.stack([norm for _, norm in self._unchecked]).cpu()
        for (step, _), norm, finite in zip(self._unchecked, norms.tolist(), norms.isfinite().tolist(), strict=True):
            self.progress.skipped_steps += not finite
            self._bad_steps = [] if finite else [*self._bad_steps, step]
            self._norm = norm
            if len(self._bad_steps) >= MOST_BAD_STEPS:
                cuts = list(
                    dict.fromkeys(
                        name for bad in self._bad_steps for ids in map(Loader.ids, self.loaders, bad) for name in ids
                    )
                )
                good = list(self.experiment.checkpoints().values())  # a skipped step leaves the weights as they were
                raise ZipaError(
                    f"{MOST_BAD_STEPS} steps in a row had non-finite gradients, on the cuts {some(cuts, 20)}; "
                    + (f"the last good checkpoint is {good[-1]}" if good else "there is no checkpoint yet")
                )
        self._unchecked.clear()

    def _record(self, extra: dict[str, float]) -> None:
        progress = self.progress
        sums: Counter[str] = Counter()
        for own, report in self.world.gather(({name: x.item() for name, x in self._sums.items()}, self._report)):
            sums.update(own)
            progress.report.merge(report)
        self._sums, self._report = {}, Report()
        total = progress.report.total()
        if not total.kept and (progress.step >= MOST_BAD_STEPS or self._share_done() >= 1):
            raise ZipaError(f"no cut so far could be used: {progress.report.summary()}")
        tokens = sums.pop("tokens")
        values = {name: value / tokens for name, value in sums.items() if tokens}
        values |= {
            "epoch": progress.cursors[0].epoch,
            "audio_seconds": progress.audio_seconds,
            **({"pseudo_seconds": progress.pseudo_seconds} if self.loaders[1:] else {}),
            "elapsed": progress.elapsed,
            "audio_per_second": (progress.all_seconds - self._logged[0]) / (progress.elapsed - self._logged[1]),
            "lr": self.learner.learning_rate(progress.audio_seconds, self._share_done()),
            "gradient_norm": self._norm,
            "skipped_steps": progress.skipped_steps,
            "cuts_left_out": total.received - total.kept,
        }
        self._logged = progress.all_seconds, progress.elapsed
        self.world.on_leader(lambda: self._monitor.record(progress.step, values | extra) if self._monitor else None)

    def _validate(self) -> dict[str, float]:
        if (dev := self.dev) is None:
            return {}
        transcriber = Recogniser(
            TorchEngine(self.learner.model, self.world.device, self.config.precision)
        ).transcriber()
        own = (row for row in range(self.world.rank, len(dev), self.world.size) if dev.label(row))
        heard = {
            row: r.text for row, r in transcribe_each([transcriber], own, dev.audio) if not isinstance(r, AudioError)
        }
        texts = dict(sorted(item for part in self.world.gather(heard) for item in part.items()))
        if self._monitor and (lost := [cut.id for row, cut in enumerate(dev) if cut.label and row not in texts]):
            log.warning(
                "validating without %d cuts of %s, which are unreadable: %s", len(lost), dev.source, some(lost, 3)
            )
        if not (self._monitor and texts):
            return {}
        shown = list(texts)[:: -(-len(texts) // _SAMPLES_SHOWN)]
        self._monitor.show_samples(self.progress.step, [(dev.id(row), dev.label(row), texts[row]) for row in shown])
        references, hypotheses = {str(row): dev.label(row) for row in texts}, {str(row): t for row, t in texts.items()}
        scores = Comparison(references, hypotheses, keep_tones=self.learner.model.tokens.style.tones).scores()
        return {f"dev_{name}": scores[name] for name in ("per", "pfer", "utterances") if scores[name] is not None}

    def _save(self) -> None:
        for report in self.world.gather(self._report):
            self.progress.report.merge(report)
        self._report = Report()

        def write() -> None:
            self.experiment.save(self.learner.model, self.learner.optimiser.state_dict(), self.progress, self.config)
            self.progress.report.write(self.experiment.folder, step=self.progress.step)

        self.world.on_leader(write)


def _unreadable(loaded: Loaded) -> dict[str, str]:
    return {name: fault for _, report in loaded for name, fault in report.dropped_items.get(UNREADABLE, {}).items()}
