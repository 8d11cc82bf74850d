"""The estimate for entity tags. docs/tags.md describes it."""
