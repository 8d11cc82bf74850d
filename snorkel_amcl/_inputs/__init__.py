"""Step 1: every form of input becomes columns, one for each (source, output)."""
