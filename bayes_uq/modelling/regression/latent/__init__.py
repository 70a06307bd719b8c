"""Formula models with effects whose sds are inferred.

A level's effects are u = root @ v for standard normal v. The largest grouping's block of the Hessian is block
diagonal, so it is eliminated level by level, and only what is left (the "rest" of theta) is dense.
"""
