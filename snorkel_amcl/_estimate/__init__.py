"""Step 3: a posterior of each row's class. The intervals centre on it."""
