import gc
import importlib
import pkgutil
import re

import pytest

import vaulterm
from vaulterm.base.patterns import regex
from vaulterm.smart.programs.catalog import Catalog


def test_a_pattern_is_compiled_at_first_use():
    broken = regex("(")
    assert broken.pattern == "("
    with pytest.raises(re.error):
        broken.search("")


def test_a_pattern_keeps_its_flags_and_works_on_bytes():
    assert regex("a(b)", re.IGNORECASE).sub(r"\1", "ABab") == "Bb"
    assert regex(rb"\d+").findall(b"1 23") == [b"1", b"23"]


def test_every_constant_pattern_compiles():
    names = [each.name for each in pkgutil.walk_packages(vaulterm.__path__, "vaulterm.")]
    for name in names:
        if not name.endswith("__main__"):
            importlib.import_module(name)
    catalog = Catalog()
    lazy = type(regex(""))
    found = [each for each in gc.get_objects() if type(each) is lazy and each.pattern != "("]
    assert catalog.agent_rule("claude").question in found
    for each in found:
        assert each.groups >= 0
