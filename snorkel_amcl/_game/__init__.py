"""The minimax game: intervals, solvers, and the terms of Theorem 8."""
