import configparser
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from snorkel_amcl import AMCLLabelModel


@pytest.mark.parametrize(
    "python, machine, has_wheel",
    [
        ("3.11", "x86_64", True),
        ("3.12", "AMD64", True),
        ("3.13", "x86_64", False),
        ("3.12", "aarch64", False),
        ("3.12", "arm64", False),
        ("3.12", "x86", False),
    ],
)
def test_ecos_is_required_only_where_it_has_wheels(python, machine, has_wheel):
    setup = configparser.ConfigParser()
    setup.read(Path(__file__).parents[1] / "setup.cfg")
    required = map(Requirement, setup["options"]["install_requires"].strip().splitlines())
    [marker] = [requirement.marker for requirement in required if requirement.name == "ecos"]
    assert marker.evaluate({"python_version": python, "platform_machine": machine}) == has_wheel


def test_a_missing_extra_gives_the_command(monkeypatch):
    from snorkel_amcl import plots

    model = AMCLLabelModel()
    model.fit([[0, 1], [1, 1]])
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        plots.plot_gap(model)
