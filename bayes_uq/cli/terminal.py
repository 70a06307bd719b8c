"""Plain text for the terminal. Nothing is read as markup, and control characters are shown, not obeyed."""

import shutil

from bayes_uq.document import WIDEST, Part, Result, blocks, wrapped


def width() -> int:
    return max(40, min(WIDEST, shutil.get_terminal_size().columns))


def show(*shown: Result | Part) -> None:
    """Results, or parts of a document."""
    for item in shown:
        if isinstance(item, Result):
            print(item.document().text(width()))
        elif lines := [line for block in blocks([item]) for line in block.lines(width())]:
            print("\n".join(lines))


def say(text: object = "", bullet: str = "") -> None:
    print("\n".join(wrapped(text, width(), bullet)))
