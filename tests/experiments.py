"""Reading an experiment folder."""

import json

from safetensors.torch import load_file


def weights(folder):
    return load_file(folder / "model/model.safetensors")


def log(folder):
    return [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]
