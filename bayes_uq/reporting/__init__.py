"""Reports: figures and templates. The statistics come from the layers above."""
