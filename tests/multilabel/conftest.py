from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import ndtri


def _panel(seed=0, n_rows=500, n_labels=8, n_sources=5, linked=0.0, shared=0.0, shares=(0.1, 0.4)):
    """Labels that share three factors, and sources with their own rates and a shared error."""
    rng = np.random.default_rng(seed)

    def mixed(common, own, part):
        return np.sqrt(part) * common + np.sqrt(1 - part) * own

    prevalence = rng.uniform(*shares, n_labels)
    factors = rng.normal(size=(n_rows, 3))[:, np.arange(n_labels) % 3]
    Y = mixed(factors, rng.normal(size=factors.shape), linked) < ndtri(prevalence)
    hit = rng.uniform(0.55, 0.9, (n_sources, 1))
    false = rng.uniform(0.1, 0.5, (n_sources, 1)) * shares[1]
    own = rng.normal(size=(n_rows, n_sources, n_labels))
    noise = mixed(rng.normal(size=(n_rows, 1, n_labels)), own, shared)
    L = noise < ndtri(np.where(Y[:, None], hit, false))
    return SimpleNamespace(
        L=L.astype(int), Y=Y.astype(int), hit=hit, false=false, prevalence=prevalence, rng=rng
    )


@pytest.fixture
def panel():
    return _panel
