"""The `bayes-uq` command: a module for each subcommand, with a function `command`.

A subcommand imports what it computes with inside that function, so that `--help` loads no numerical library.
"""

import gc
import os
import signal
import sys

INTERRUPTED = 130
GRACE = 0.8  # seconds that Ctrl-C leaves for removing a half-written file and a progress bar


def main() -> None:
    signal.signal(signal.SIGINT, _interrupt)
    gc.set_threshold(100_000)  # imports make a million objects and no garbage; collecting costs a fifth of a run
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `| head` ends us in silence, so write files first
    try:
        from bayes_uq.cli.app import run

        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        sys.exit(run(sys.argv[1:]))
    finally:
        gc.freeze()  # nor is there a reason to sweep them on the way out
        # An import or a compiler can turn KeyboardInterrupt into any other error, so the handler is the witness.
        if signal.signal(signal.SIGINT, signal.SIG_DFL) == signal.SIG_IGN:
            os._exit(INTERRUPTED)


def _interrupt(*_: object) -> None:
    """Unwind in silence, and leave after a moment even if something swallows the exception."""
    import threading

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.unraisablehook = lambda *_: None
    sys.excepthook = lambda *_: None
    threading.Timer(GRACE, os._exit, [INTERRUPTED]).start()
    raise KeyboardInterrupt
