"""Every constant of the ordinal estimate. Distances are in quarters of the scale's range."""

# Who is a rater.
RULE_VOTES = 10  # A source that gives one rating this many times, and no other, is a rule...
RULE_COVERAGE = 0.9  # ...unless it gives it on this share of the rows, and so says nothing.
SOFT = 0.3  # The mean probability off the likeliest rating, from which no table can count them.
GRADED = 0.3  # By how much less than even doubt that must spread, for the order to be of full use.

# The factor model.
FACTOR_PASSES = 20
PRIOR_RATINGS = 8.0  # Made-up ratings by an average rater, in the estimate of each one.
COMMON_NOISE = 0.7  # How far each rater's noise is drawn to the mean, lest a clique take over.
FAINT = 0.05  # The ratio of signal to noise at which a rater has half a say in the scale.
LEAST_NOISE = 0.01  # A variance, in steps, so that raters who always agree stay finite.

# The confusion tables.
TABLE_PASSES = 30
SETTLED = 1e-3  # The mean change in a row's probabilities at which the passes stop.
FIRST_STEPS = 5  # Newton steps in the first pass. Later ones start near the optimum and take one.
# How far raters differ in precision, leniency and exact agreement, as standard deviations.
TRAIT_SPREADS = (1.0, 0.5, 0.5)
HABIT_SPREAD = 0.4  # And in the log odds of using each rating, whatever the truth.
CLASS_ROWS = 5.0  # Made-up rows of each class in the estimate of the balance.
# The posterior was fitted to the tables, which shows less misfit than the truth would...
CHANCE_MISFIT = 0.5
STIFFNESS = 8.0  # ...and raters who err together show more, so tables depart reluctantly.

# Which model holds.
ORDERED = (0.15, 0.35)  # The range of precision over agreement in which the order comes to count.
MOST_GRADES = 21  # A finer scale is continuous.
BETWEEN = 0.2  # The share of rows that lie between two classes, if the level is continuous.

# Gold labels.
# The whole panel's leniency is mostly slight, and now and then large: (chance, spread) of each.
SHARED_LENIENCY = ((0.9, 0.15), (0.1, 1.0))
# The slope of labels on the level is near 1, or with these prior log odds it is 0.
SLOPE_SPREAD, ODDS_OF_UNRELATED = 0.3, -1.0
WRONG_CLASS = 0.4  # The shift, in steps, from which the label-free class is often wrong.
ODDS_OF_MOVING = 2.0  # The prior log odds that the label-free weights are off.
# If they are, the standard deviation of each way in which they may be:
OVERALL = 0.4  # All the weights, in proportion.
RATER = 0.5  # One rater's weights, in proportion.
BY_STRENGTH = 0.5  # Those of trusted raters against the others, for each unit of log weight.
BY_VOLUME = 0.3  # Those of busy raters against the others, for each unit of log ratings.
CELL = 0.2  # Single confusions, summed over a row's ratings.
CLASS = 0.2  # One class's intercept.
TILT = 0.3  # The intercepts of high classes against those of low ones.
