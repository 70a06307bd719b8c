"""`python -m bayes_uq` is the `bayes-uq` command."""

from bayes_uq.cli import main

main()
