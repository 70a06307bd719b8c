"""Files to data frames, and formulas to design matrices."""
