"""A multilayer perceptron as a kind of model. docs/networks.md describes it."""
