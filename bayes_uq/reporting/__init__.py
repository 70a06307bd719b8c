"""Documents as HTML pages. Nothing here computes a statistic."""
