"""The solvers of the game: the predictor whose worst loss over the feasible set is least."""
