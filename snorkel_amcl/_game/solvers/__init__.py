"""Step 4: the predictor whose worst loss over the feasible set is least."""
