"""A request past a limit is refused before it takes the memory that it would need."""

import subprocess
import sys

import pytest

PROGRAM = """
import resource, sys
import cvxpy, numpy as np
from snorkel_amcl import AMCLLabelModel
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (3 << 29),) * 2)
votes = np.random.default_rng(0).integers(-1, 2, size=(10_000, 20))
try:
    exec(sys.argv[1])
except ValueError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "request_, remedy",
    [
        ("AMCLLabelModel(10**9).fit(votes)", "Lower the cardinality"),
        ("AMCLLabelModel(10**4).fit(votes.reshape(200, -1))", "Drop or merge sources"),
        ("AMCLLabelModel(200, solver='lp').fit(votes)", "solver='auto'"),
        ("AMCLLabelModel(2000, predictor='convex').fit(votes[:99])", "predictor='softmax'"),
        (
            "m = AMCLLabelModel(10**4); m.fit(votes[:9]); m.get_conditional_probs()",
            "Use get_weights()",
        ),
        (
            "m = AMCLLabelModel(1000); m.fit(votes[:9]); "
            "m.predict_proba(np.broadcast_to(votes[0], (10**7, 20)))",
            "in batches",
        ),
    ],
)
def test_refused_under_a_memory_cap(request_, remedy):
    ran = subprocess.run([sys.executable, "-c", PROGRAM, request_], capture_output=True, text=True)
    assert "past the limit" in ran.stdout and remedy in ran.stdout, ran.stderr
