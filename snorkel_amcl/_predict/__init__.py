"""Step 5: from the fitted weights to probabilities and labels."""
