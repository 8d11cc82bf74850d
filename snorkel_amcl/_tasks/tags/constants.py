"""The constants of the estimate for tags. A pair is for workers, and then for rules."""

# Sources err together, and a span's tokens repeat its evidence, so the scores are too sure.
TEMPERATURE = 4 / 3

# Without labels.

ROUNDS = 8  # Of EM. The real sets have settled by then.
PRECISION = 0.9  # The prior chance that a token in a source's span is in an entity, of that type.
PRIOR_TOKENS = 5.0  # What a prior is worth beside a source's or a word's own tokens.
# Two sources count as copies by this power of the share of spans that they have in common. Good
# workers share 70%, and so are a quarter copies.
COPY_POWER = 4
TWO_SOURCES = 1.2  # More weight than this takes two sources that are not copies.
# Where the median source finds less than the first share of what two others agree on, the sources
# are rules. Above the second they are workers, whose O is a vote.
RECALL = 0.3, 0.45
DOUBT = 0.03  # Agreement on less than this share of the voted tokens says little of that.
LEAST_KEPT = 0.7  # The share of a rule's tokens that the others' silence leaves standing.
TYPE_TRUST = 0.3, 0.9  # The share of a source's types that is taken on trust, so that none drifts.
WORD_WEIGHT = 0.75  # Below 1, since a word's other tokens were tagged by the same sources.
JOIN = 1.5, 2.5  # The cost, in nats, of a boundary inside a span. Rules seldom overshoot a name.
CUT = 0.7  # Running over a source's boundary costs this share of what its O is worth, up to 1.
SPLIT = 0.3  # Tokens that no source joins are more likely two entities than one.
UNVOTED = -2.0  # The most log odds of an entity where no source has a span.
FEATURE_SPREAD = 3.0  # The prior standard deviation of the logits that features add.

# With labels. The first are prior standard deviations of the weights on a token's columns.

VOTE_SPREAD = 1.5  # A source's tag.
TAG_SPREAD = 1.0  # The tag without labels, and whether any source has a span.
USAGE_SPREAD = 1.5  # How the word is tagged elsewhere.
WORD_SPREAD = 2.0
SPELLING_SPREAD = 1.0  # Its shape, prefix and suffix.
NEIGHBOUR = 0.6  # The tokens before and after count this much.
MOVE_SPREAD = 0.7
SCALE_SPREAD = 0.5  # Of the factors on the label-free terms, which are 1 before any label.
# A weight is the sum of parts that are shared by all entity tags, by a type's B and I, by all B or
# all I tags, and by none. So a label on one tag also teaches the related ones.
SHARED_SPREADS = 0.5, 0.7, 0.4, 0.5
# The head start, in nats, of each token of a span that was found without labels. Span F1 gains
# from keeping a span even at less than even odds, and a few labels should not undo good ones.
KEEP = 1.0
MOST_STEPS = 60
SETTLED = 1e-3  # The fit stops once three steps gain less than this share of all that was gained.
