"""Progress bars for long work: on standard error, only in a terminal or notebook, and only after a wait."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

PATIENCE = 0.7  # seconds of work before a bar appears


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the amount of work done so far. BAYES_UQ_PROGRESS=0 hides the bar."""
    watched = os.environ.get("BAYES_UQ_PROGRESS") != "0" and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    started = time.monotonic()
    with ExitStack() as stack:
        show: Callable[[int], None] | None = None

        def update(done: int) -> None:
            nonlocal show
            if show is None and watched and time.monotonic() - started > PATIENCE:
                show = _open_bar(stack, label, total)
            if show is not None:
                show(done)

        yield update


def _open_bar(stack: ExitStack, label: str, total: int) -> Callable[[int], None]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
    task = bar.add_task(escape(label), total=total)
    return lambda done: bar.update(task, completed=done)
