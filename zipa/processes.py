"""Worker processes."""

import multiprocessing
import os
import signal
import threading


def available_cores() -> int:
    return len(os.sched_getaffinity(0))


def end_with_parent() -> None:
    """Call in a worker, so that it does not outlive a parent that was killed, and leaves Ctrl-C to that parent."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
