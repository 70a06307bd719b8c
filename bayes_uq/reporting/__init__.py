"""Reports: figures and templates. The statistics come from the layers above."""

from bayes_uq.files import PAGE_MARKER

__all__ = ["PAGE_MARKER"]
