"""The kinds of model, and their priors."""
