"""Running commands in processes of their own."""

import os
import subprocess
import sys
import time

from outside import ROOT

ZIPA = [sys.executable, "-m", "zipa"]


def start(*command, env=None, **options):
    env = {**os.environ, "ZIPA_ENV": sys.prefix, "PYTHONPATH": f"{ROOT}:{ROOT / 'tests'}", **(env or {})}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(list(map(str, command)), env=env, start_new_session=True, **pipes, **options)


def finish(process, expected=0, timeout=400):
    """Wait, check the exit status, and return the output and the messages."""
    try:
        out, err = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, 9)
        raise
    assert process.returncode == expected, err
    return out, err


def call(*command, expected=0, **options):
    return finish(start(*command, **options), expected)


def wait_for(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline, process.kill() or process.stderr.read()
        time.sleep(0.005)
