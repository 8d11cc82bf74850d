"""Looking at a fitted model: its sources, its predictions, and the labels around it."""
