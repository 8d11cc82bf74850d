"""Step 2: the data become a bounded number of distinct rows, with weights."""
