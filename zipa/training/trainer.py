"""The training loop, for any model and objective, on any number of ranks."""

import threading
import time
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import torch
from msgspec.structs import replace
from torch import Tensor

from zipa.acceleration.gpu import keep_caches_on_the_node
from zipa.console import log
from zipa.data.index import CutIndex
from zipa.data.sampler import Cursor, Step
from zipa.errors import ZipaError, some
from zipa.models.store import read_weights
from zipa.report import Report
from zipa.training.checkpoints import read_optimiser_state
from zipa.training.config import TrainConfig, as_dotted
from zipa.training.experiment import Experiment
from zipa.training.identity import FORMAT_VERSION, LAST_OLD_VERSION
from zipa.training.learner import Learner
from zipa.training.loader import Loader, Share
from zipa.training.monitor import Monitor
from zipa.training.prefetch import MOST_DEATHS, WorkerKilled
from zipa.training.progress import Progress
from zipa.training.run import Run, places_read, set_up
from zipa.training.snapshots import Snapshots, read_snapshots
from zipa.training.start import Inputs
from zipa.training.stopping import on_stop_signal, unless_stopped
from zipa.training.stored_frames import frames_to_store
from zipa.training.validation import validate
from zipa.training.world import World

MOST_BAD_STEPS = 10
"""A run stops after this many steps in a row with a gradient that is not finite."""


def train(config: TrainConfig, inputs: Inputs, folder: Path, world: World, start_over: bool = False) -> bool:
    """Train, or carry on training, in `folder`. Returns False if a signal stopped the run before its end."""
    if world.device.type == "cuda":
        keep_caches_on_the_node()  # before anything imports the compiler
    experiment = Experiment(folder, places_read(config, inputs))
    stop_requested = threading.Event()
    with ExitStack() as stack:
        stack.enter_context(on_stop_signal(stop_requested.set))
        world.on_leader(lambda: stack.enter_context(experiment.claimed()))
        run = set_up(config, inputs, experiment, world, start_over)
        if world.on_leader(lambda: experiment.has_finished(run.config, run.identity)):
            world.on_leader(lambda: experiment.finished.add_licences(run.model.sources))
            log.info("%s is already trained with these settings and inputs", folder / "model")
            return True
        dev = CutIndex(inputs.data / "dev", inputs.run_commands) if (inputs.data / "dev").exists() else None
        return Trainer(run, dev, experiment, world, start_over).run(stop_requested)


class Trainer:
    def __init__(self, run: Run, dev: CutIndex | None, experiment: Experiment, world: World, start_over: bool) -> None:
        model, config, identity = run
        self.config, self.experiment, self.world = config, experiment, world
        self.loaders, self.dev = identity.loaders, dev
        data_digest = identity.digest(FORMAT_VERSION)
        resumed = world.on_leader(lambda: experiment.resume_point(config, identity, start_over))
        self._frames = frames_to_store(model, self.loaders, config, world)
        self.learner = Learner(model, config, world.device, self.loaders[0].epoch_seconds, bool(self._frames))
        self.progress = Progress(as_dotted(config), data_digest, [Cursor()] * len(self.loaders), Report())
        for loader in self.loaders:
            self.progress.report.merge(loader.excluded)
        snapshots = None
        if resumed:
            self.progress = replace(
                resumed.progress, settings=as_dotted(config), data_digest=data_digest, format_version=FORMAT_VERSION
            )
            model.load_state_dict(read_weights(resumed.checkpoint))
            self.learner.optimiser.load_state_dict(read_optimiser_state(resumed.checkpoint))
            if world.leads and not self._is_due(config.save_every):
                snapshots = read_snapshots(resumed.checkpoint)
            is_old = self.progress.first_version <= LAST_OLD_VERSION
            note = ", with the presets of the release that began the run" if is_old else ""
            log.info("resuming from step %d%s", self.progress.step, note)
        world.on_leader(lambda: experiment.begin(config))

        self._snapshots = snapshots or self._no_snapshots()
        self._saved_step = self.progress.step
        self._monitor: Monitor | None = None
        # Since the last look at the device:
        self._unchecked: list[tuple[list[Step], Tensor]] = []
        self._report = Report()
        self._sums: dict[str, Tensor] = {}
        self._logged = self.progress.all_seconds, self.progress.elapsed
        self._bad_steps: list[list[Step]] = []
        self._norm = 0.0

    def run(self, stop_requested: threading.Event) -> bool:
        if self._share_done() < 1 and self._get_ready(stop_requested):
            with ExitStack() as stack:
                if self.world.leads:
                    self._monitor = stack.enter_context(closing(Monitor(self.experiment.folder, self.progress.step)))
                self._loop(stop_requested)
            for loader in self.loaders if self.world.leads else ():
                loader.readability.warn()
        if self._share_done() < 1:
            log.info("stopped and saved at step %d; the same command carries on", self.progress.step)
            return False
        sources = self.learner.model.sources
        self.world.on_leader(lambda: self.experiment.write_model(self.config, self.progress, sources))
        return True

    def _get_ready(self, stop_requested: threading.Event) -> bool:
        """False if a signal has come. Compiling takes minutes and leaves nothing to save, so a signal cuts it short."""
        self._announce()
        storing = [self._frames.make_share, self._frames.hand_to_loaders] if self._frames else []
        for action in (*storing, self._prepare):
            self.world.together(partial(unless_stopped, action, stop_requested))
            if any(self.world.largest(stop_requested.is_set())):
                return False
        return True

    def _announce(self) -> None:
        config = self.config
        parameters = sum(parameter.numel() for parameter in self.learner.model.parameters())
        passes = f"{self.world.size} × {self.loaders[0].passes} passes of up to {config.max_duration:g} s"
        cuts = " labelled and ".join(str(len(loader.sampler.rows)) for loader in self.loaders)
        cuts += " pseudo-labelled cuts" if self.loaders[1:] else " cuts"
        steps = f"steps of {config.batch_seconds:g} s, in {passes}"
        log.info("%s parameters on %s; %s; %s", f"{parameters:,}", self.world.device, cuts, steps)
        for loader in self.loaders:
            for reason, count in loader.excluded.total().dropped.items():
                log.info("left out %d cuts of %s: %s", count, loader.index.source, reason)
        if self.dev is None:
            log.info("there is no dev split, so there will be no validation")

    def _prepare(self) -> None:
        hardest = [batch for loader in self.loaders for batch in loader.hardest()]
        hardest.sort(key=lambda batch: -batch.waveforms.shape[1])
        # The whole run's steps, so that a resumption near its end keeps the path that its passes are sized for.
        self.learner.prepare(hardest, self.progress.step + self.progress.steps_left(self.config))

    def _shares(self) -> Generator[list[Share], None, None]:
        """For each step, this rank's share from each loader."""
        with ExitStack() as stack:
            pairs = zip(self.loaders, self.progress.cursors, strict=True)
            streams = [stack.enter_context(closing(loader.steps(cursor))) for loader, cursor in pairs]
            while True:
                try:
                    shares = list(map(next, streams))
                except WorkerKilled:
                    shares = []
                # Ranks agree before the step: within it, the others would wait for this one's gradient.
                any_failed, any_faults = self.world.largest(not shares, any(map(Share.unreadable, shares)))
                if any_failed:
                    raise self._saved_without_workers()
                self._check_audio(shares, bool(any_faults))
                yield shares

    def _loop(self, stop_requested: threading.Event) -> None:
        config, progress = self.config, self.progress
        began = time.monotonic() - progress.elapsed
        with closing(self._shares()) as steps:
            for shares in steps:
                self._step(shares)
                stopping, progress.elapsed = self.world.largest(stop_requested.is_set(), time.monotonic() - began)
                finished = self._share_done() >= 1
                validating = finished or self._is_due(config.validate_every)
                record = validating or stopping or self._is_due(config.log_every)
                save = finished or stopping or self._is_due(config.save_every)
                if record or save or len(self._unchecked) >= MOST_BAD_STEPS:
                    self._check_gradients()
                if record:
                    self._record(self._validate() if validating and not stopping else {})
                if save:
                    self._save()
                if self._monitor:
                    self._monitor.advance(progress.step, self._share_done())
                if finished or stopping:
                    return

    def _step(self, shares: list[Share]) -> None:
        progress, steps = self.progress, [share.step for share in shares]
        passes = [loaded for share in shares for loaded in share.passes]
        batches = [loaded.batch for loaded in passes if loaded.batch]
        sums, norm = self.learner.step(batches, progress.audio_seconds, self._share_done())
        self._unchecked.append((steps, norm))
        for name, value in sums.items():
            self._sums[name] = self._sums.get(name, 0) + value.nan_to_num(0, 0, 0) * norm.isfinite()
        for loaded in passes:
            self._report.merge(loaded.report)
        progress.step += 1
        progress.cursors = [step.after for step in steps]
        labelled, *pseudo = map(Loader.seconds, self.loaders, steps)
        progress.audio_seconds += labelled
        progress.pseudo_seconds += sum(pseudo)
        if self.world.leads and self._is_due(self.config.snapshot_every):
            self._snapshots.add(self.learner.model)

    def _share_done(self) -> float:
        return self.progress.share_done(self.config)

    def _is_due(self, every: int | None) -> bool:
        return every is not None and self.progress.step % every == 0

    def _no_snapshots(self) -> Snapshots:
        """They count from the last regular checkpoint, wherever the run was interrupted since."""
        return Snapshots(since=self.progress.step - self.progress.step % self.config.save_every)

    def _saved_without_workers(self) -> ZipaError:
        if self._unchecked:
            self._check_gradients()
        if self.progress.step > self._saved_step:
            self._save()
        return ZipaError(
            f"loader workers were killed {MOST_DEATHS} times, perhaps for want of memory or of room in /dev/shm; "
            f"no step is lost, and the same command carries on from step {self.progress.step}, also with fewer workers"
        )

    def _check_audio(self, shares: Sequence[Share], any_faults: bool) -> None:
        for loader, share in zip(self.loaders, shares, strict=True):
            by_rank = self.world.gather(share.unreadable()) if any_faults else []
            faults = {name: fault for own in by_rank for name, fault in own.items()}
            loader.readability.note(len(share.step.rows), faults)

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
                good = list(self.experiment.checkpoints.by_step().values())  # a skipped step changes no weight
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
        tokens = sums.pop("tokens", 0)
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
        model, step, dev = self.learner.model, self.progress.step, self.dev
        if dev is None or not (result := validate(model, dev, self.config.precision, self.world)):
            return {}
        if self._monitor:
            self._monitor.show_samples(step, result.samples)
        if "dev_per" in result.scores:
            self.experiment.best.offer(model, step, result.scores["dev_per"], dev)
        return result.scores

    def _save(self) -> None:
        for report in self.world.gather(self._report):
            self.progress.report.merge(report)
        self._report = Report()

        def write() -> None:
            checkpoints = self.experiment.checkpoints
            checkpoints.save(self.learner.model, self.learner.optimiser.state_dict(), self._snapshots, self.progress)
            checkpoints.remove_unneeded(self.config)
            self.progress.report.write(self.experiment.folder, step=self.progress.step)

        self.world.on_leader(write)
        self._saved_step = self.progress.step
        if self._is_due(self.config.save_every):
            self._snapshots = self._no_snapshots()
