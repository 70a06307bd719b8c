"""What is computed from fits: the split, support, grades and scores."""
