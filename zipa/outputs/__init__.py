"""The one rule for outputs: a command changes or deletes only what an earlier run of that command made.

Each command keeps a record of what it has made in a folder, in `.zipa/<command>.json` there.
"""

from zipa.outputs.output import Output, refuse_unfinished

__all__ = ["Output", "refuse_unfinished"]
