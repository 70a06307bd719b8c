"""Array mathematics that knows nothing of models: fast elementary functions, Newton, chain statistics, PSIS."""
