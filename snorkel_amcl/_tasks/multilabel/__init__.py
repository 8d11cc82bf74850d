"""The estimate for several labels on a row. docs/multilabel.md describes it."""
