"""Plain text for the terminal. Nothing is read as markup, and control characters are shown, not obeyed."""

import shutil

from bayes_uq.document import WIDEST, Document, Part, Result, blocks, wrapped


def width() -> int:
    return max(40, min(WIDEST, shutil.get_terminal_size().columns))


def show(*shown: Result | Document | Part) -> None:
    """Results, documents, or parts of one."""
    for item in shown:
        if isinstance(item, Result | Document):
            print((item.document() if isinstance(item, Result) else item).text(width()))
        elif lines := [line for block in blocks([item]) for line in block.lines(width())]:
            print("\n".join(lines))


def say(text: object = "", bullet: str = "") -> None:
    print("\n".join(wrapped(text, width(), bullet)))
