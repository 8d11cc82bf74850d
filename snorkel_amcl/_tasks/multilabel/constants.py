"""Every constant of the estimate for several labels. Spreads are standard deviations of logits."""

# Samples. Data within these are used whole.
MOST_ANSWERS = 4_000_000  # Held in memory.
MOST_VOTES = 3_000_000  # Counted in each pass.
QUOTA = (50, 20_000)  # The least and the most cells of each kind for one label.
MOST_CELLS = 1 << 24  # In a table of (rows, labels) logits.
MOST_TERMS = 3_000_000  # In a regression's matrix.

# How often a source says yes, without and with the label.
PASSES, FEW_PASSES = 80, 5
MOST_UPDATES = 30_000_000  # Of a pair of a source and a label, over all the passes.
MOMENTUM = 0.6  # Rare labels under noisy sources need hundreds of plain passes.
SETTLED = 5e-4  # The change in the probabilities, over their sum, at which the passes stop.
TYPICAL = (-2.0, 1.0)  # The logits that a panel is expected to have: 12% and 73%.
PANEL_SPREAD = 2.0
SOURCE_SPREAD = 0.8
LABEL_SPREAD = 0.5
PAIR_SPREAD = 0.3
# Two votes on a cell cannot tell a label's share from its sources' errors, so the last two spreads
# grow from a fifth to their full size over this range of votes.
VOTES_TO_TELL = (2.0, 4.0)
PREVALENCE_ROWS = 2.0  # Made-up rows, at the labels' mean share, in the estimate of each one's.

# Rules, and sources that know only some labels.
RULE_VOTES = 5  # A source that names one label this often, and no other, is a rule for it.
SIGNIFICANT = 4.0  # In standard errors.
BY_CHANCE = 0.01  # A source is a rule if one-sided answers like its own are less likely than this.
# Rules that seldom overlap look like chance. So where nothing else speaks on a label, they are
# believed to be this precise at least, and to find this share of its rows.
RULE_PRECISION, RULE_RECALL = 0.6, 1 / 3
RULE_OVERLAP = (0.45, 0.65)  # The shares of yeses beside another, over which the votes take over.

# Sources that err together. Their verdict is then wrong more often than their agreement suggests.
DEPENDENT = 0.03  # The correlation of residuals from which that holds fully.
MOST_NOISE = 1 / 3
POOLING = 0.5  # And their weights, which reward agreement, are drawn this far to their mean.

# The regressions' priors, if the sources are independent and if they err together.
NEIGHBOURS = 8
# Errors that go together look like labels that do, so links are then believed less.
LINK_SPREADS = {"links": (1.0, 0.3), "count": (3.0, 0.3), "intercept": (1.0, 1.0)}
GOLD_SPREADS = {
    "intercept": (0.3, 2.5),  # One label's.
    "shift": (0.5, 0.3),  # All the labels' together.
    "scale": (0.2, 0.2),  # All the logits, in proportion.
    "label scale": (0.05, 0.3),
    "source": (0.15, 0.12),  # One source's weights on a yes or on a no, in proportion.
    "pair": (0.1, 0.1),  # Its weight on one label.
    "links": (0.3, 0.4),
    "count": (0.3, 4.0),
    "noise": (0.7, 1.5),
}
# Real errors have heavy tails, so from this many labeled rows on, the sources' spreads widen.
WIDEN_FROM, WIDEST = 25, 4.0
# Gold on this many rows is misaligned if its slope on the estimate may be 0, and is below this.
ROWS_TO_TELL, RELATED = 10, 0.45
LEAST_NOISE = 0.01  # What gold labels start from, so that they can raise it.
