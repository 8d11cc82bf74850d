"""The constants of the estimate with features. docs/features.md says how they were chosen."""

# The space.
RARE_FEATURE = 20  # A feature that is nonzero on this many rows keeps half of its variance.
OUTLIER = 5.0  # Values are clipped this many median absolute deviations from the median,
WILD = 6.0  # in a column that has one this many times as far out. Nearer ones may be a cluster.
RANK_PER_CLASS, MOST_RANK = 10, 40  # Leading principal components. More cost time and gain little.
ITERATIONS = 3  # Of subspace iteration. The components only weight a kernel, so rough ones do.
RIDGE = 0.015  # Added to each variance, as a share of the total variance.

# Whether the features are used. Each pair is where their worth starts to rise, and reaches 1.
SIGNIFICANCE = 3.0, 4.0  # In standard errors. Noise passes the first in under 1% of fits.
NOVELTY = 0.02, 0.1  # The share of the scores' variance that is among rows with the same votes.
CHANCE_MARGIN = 1.3  # This many times the variance that chance gives the scores does not count.

# Self-training.
# The share of the votes' variance that features explain. As it rises, so do BOOST and HOLD.
STRONG = 0.1, 0.5
BOOST = 2.7  # The features predict the class better than they predict its noisy estimate.
SATURATION = 1.2  # Noisy labels flatten a logistic curve this much more than a straight line.
SHARPNESS = 2.0  # On the logits that teach the next round, so that doubtful rows blur it less.
HOLD = 3.5  # How firmly two classes are held to their shares of the votes' own decisions.
ALIKE = 0.75, 0.95  # Silent rows get the base rate if they lie this far toward its top class.
APART = 0.15, 0.3  # They also get it while this near all the voted rows, in standard deviations.
OUTSIDERS = 10.0, 40.0  # The base rate counts if this many voted rows are not of its top class.
TEMPERATURE = 0.7  # On the summed logits, since votes and features often rest on the same words.

# Prior standard deviations of what gold labels change.
SPREAD = 1.4  # A row's logit through the features, over the square root of the number of classes.
TRUSTED = 0.6  # What that loses if the votes pass as independent, and so teach without bias.
LEADING_SHARE = 0.7  # Of its variance, on the leading components: few labels can tell no more.
SCALE_SPREAD = 0.4  # The scale of the votes' logits, and that of the features'.
INTERCEPT_SPREAD = 0.5  # A class's intercept, and that on silent rows.
GOLD_WEIGHT = 3.0  # What a gold label counts for in self-training, in soft labels.

# The model for features alone.
END_STEPS = 4  # Of L-BFGS. Later steps would fit the noise in the labels.
END_RIDGE = 0.03  # The prior precision of what they add to the slopes.
