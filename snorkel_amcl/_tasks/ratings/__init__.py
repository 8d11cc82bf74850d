"""The estimate for ratings: classes that have an order. docs/ratings.md describes it."""
