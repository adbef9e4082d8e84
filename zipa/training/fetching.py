"""Downloading, ahead of time, the models that a job with no network will open."""

from collections.abc import Iterable
from functools import partial

from zipa.console import log
from zipa.hub import patiently
from zipa.models.pretrained import read_encoder
from zipa.models.store import open_model
from zipa.training.config import load_config


def fetch_models(models: Iterable[str], configs: Iterable[str]) -> None:
    """Put these models, and the pretrained encoders of these settings, in the hub's cache. Each is opened once."""
    encoders = [name for config in configs if (name := load_config(config).pretrained)]
    for read, names in ((open_model, models), (read_encoder, encoders)):
        for name in dict.fromkeys(names):
            patiently(partial(read, name))
            log.info("%s is ready", name)
