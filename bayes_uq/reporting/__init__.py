"""Reports: figures and templates. The statistics come from the layers above."""

PAGE_MARKER = b'<meta name="generator" content="bayes_uq'  # here, so that looking for it imports no template
