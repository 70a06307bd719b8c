"""Methods, which turn a model into a Fit; the Fit itself; saving and loading."""
