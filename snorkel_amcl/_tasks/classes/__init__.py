"""The estimate from votes. docs/estimate.md describes it."""
