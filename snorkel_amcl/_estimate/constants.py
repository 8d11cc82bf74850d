"""The constants of the estimate from votes, each with its reason.

Change one only if it helps on sets that it was not chosen on: see docs/estimate.md.
"""

# Throughout.

# A share that is as good as none: of the rows on which copies differ, of the votes that a model
# may overrule, or of a blend of models.
NEGLIGIBLE = 0.05
# A departure of this many standard deviations is not put down to chance.
SIGNIFICANT = 2.5

# Dawid-Skene's priors. A strength is a number of made-up votes or rows. With few real ones the
# priors decide, and they add up to a majority vote.

# People keep sources that know the class most of the time.
SKILL = 0.7
# The strength of that belief, and of the belief that a source's guesses are even. A bias and a
# rare class look alike, so it takes this many votes to show one.
PANEL_VOTES = 20.0
# The strength with which a source is like the others, and each cell like the rest of its table.
SOURCE_VOTES = 12.0
# Counts that one skill explains still keep about this share of their own, since EM smooths them.
LEAST_EXCESS = 0.15
# Rows of each class, so that a few rows rule none out.
CLASS_ROWS = 2.0
# The odds ratio of a rule's firing on its own class, among two even ones.
RULE_LIFT = 7.5
# That ratio grows as this power of the odds against the class: nobody keeps a rule that is mostly
# wrong, however rare its class is.
RARITY = 0.8
# The share of its class that a rule is expected to fire on, until its own votes show the rate.
RULE_RECALL = 0.3
# The strength of those beliefs about a rule.
RULE_VOTES = 3.0
# More workers than this are a crowd, in which one who always gives one answer is likely idle.
CROWD = 8.0
# EM stops at a step below this share of the sampling error. Going on would fit noise.
SETTLED = 0.3

# Which model fits.

# Sources whose correlation is within this of 1 are merged, once the others show them up.
DUPLICATE = 0.25
# On many rows any model misfits. It does no harm to miss this share of the votes' association.
UNEXPLAINED = 0.012
# A test of fewer counts than this has no power: three sources fit any model.
FEW_COUNTS = 5.0

# The weighted majority vote.

# The log odds that a lone vote gives its class, among two. Real rules are right about that often.
VOTE = 2.0
# Sources that err together are worth this many lone votes on an average row, at most.
MOST_VOTES = 1.1
# The most that a rule's restraint changes the log of its weight: enough to break ties, no more.
RESTRAINT = 0.2
# The share of a class's mean score that is put down to its rules being broad. It breaks ties.
LEAN = 0.25
# A class with more than this share of the votes is simply common, and the lean turns to its side.
DOMINANT = 0.75
# The share of its log likelihood that a vote is granted, if it may repeat what others say.
TEMPER = 0.5
# Tables are learned from logits this much sharper, so that they keep to the consensus...
SHARPNESS = 2.5
# ...and for this many passes. With more they drift toward the largest group that errs together.
PASSES = 5
# Over the number of classes: no output is thought rarer than this, so none can veto a class.
FLOOR = 0.1

# What labels and a class balance may change: standard deviations of logits or weights.

# A class's intercept. Votes alone leave the odds of a class unsure by about half.
CLASS_SPREAD = 0.5
# Rows with no vote take this many times the others' shift, since least is known of them.
SILENT_SHIFT = 2.0
# All the weights together, and those of common outputs against rare ones, in proportion.
SCALE_SPREAD = 0.15
# One source's weight. A few dozen labels can then overturn a source, and five cannot.
SOURCE_SPREAD = 0.4
# One output's weight for one class. Single cells should move only with hundreds of labels.
CELL_SPREAD = 0.25
# The same for an attribute, of whose worth the votes show little.
ATTRIBUTE_SPREAD = 1.4
# What is left of those spreads where Dawid-Skene fits, since the votes have then fixed the weights.
TRUSTED_SPREAD = 0.3

# How labeled rows were picked.

# The prior odds of each way of picking them, against a random sample.
PICKED = 0.2
# What the estimate is worth in labels, about its own accuracy and about rows unlike those labeled.
ESTIMATE_LABELS = 25.0
# The least slope of true labels on an estimate that the votes bear out. It should be about 1.
RELATED = 0.7
