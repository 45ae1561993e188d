import copy
import io
import json
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from vaulterm.config.yaml.patch import inline, patch_yaml
from vaulterm.config.yaml.tree import parse_yaml

WORDS = ["a", "b", "no", "010", "x y", "k: v", "#", "two\nlines\n", "", "-", "é", "a,b", "~"]


def patched(text, wanted):
    return patch_yaml(text, parse_yaml(text), wanted, {})[0]


@pytest.mark.parametrize(
    ("before", "wanted", "after"),
    [
        ("# c", {"a": 1}, "# c\na: 1\n"),
        ("---\n# c\n", {"a": 1}, "---\n# c\na: 1\n"),
        ("a: 1", {"a": 1, "b": True}, "a: 1\nb: true"),
        ("a:  # c\nb: x\n", {"a": 2, "b": "x"}, "a: 2  # c\nb: x\n"),
        ("a: {}  # c\n", {"a": {"b": 1}}, "a:  # c\n  b: 1\n"),
        ("a: ~\n", {"a": [{"b": 1}]}, "a:\n  - {b: 1}\n"),
        ("a: {b, c: , d: x}\n", {"a": {"b": 1, "c": 2}}, "a: {b: 1, c: 2}\n"),
        ("a: {b: 1, c: 2, d: 3}\n", {"a": {"c": 2, "e": 4}}, "a: {c: 2, e: 4}\n"),
        ("a: [x,  # c\n  z]\n", {"a": ["x"]}, "a: [x,  # c\n  ]\n"),
        ("a:\n- x  # 1\n- w\n- z  # 3\n", {"a": ["x", "z"]}, "a:\n- x  # 1\n- z  # 3\n"),
        ("a: |\n  x\n\n# c\nb: 1\n", {"a": "z", "b": 1}, "a: z\n\n# c\nb: 1\n"),
        ("a: |\n  x\n", {"a": "x\n", "b": 1}, "a: |\n  x\nb: 1\n"),
        ("a:\n  b:\n# c\n", {"a": {"b": None, "d": 1}}, "a:\n  b:\n  d: 1\n# c\n"),
        (
            "a: &x {b: 1}\nc: {<<: *x}",
            {"a": {"b": 1}, "c": {}},
            "a: &x {b: 1}\nc: {<<: *x, b: null}",
        ),
    ],
)
def test_edits_touch_as_little_as_they_can(before, wanted, after):
    assert patched(before, wanted) == after


@given(st.text())
def test_any_text_is_written_so_that_it_reads_back(text):
    assert YAML(typ="safe").load(f"[{inline(text)}]") == [text]


def random_value(chance, depth):
    kind = chance.random() if depth else 1
    size = chance.randint(1, 3)
    if kind < 0.45:
        return {chance.choice(WORDS[:7]): random_value(chance, depth - 1) for _ in range(size)}
    if kind < 0.7:
        return [random_value(chance, depth - 1) for _ in range(size)]
    return chance.choice(WORDS)


def mutate(chance, value):
    if isinstance(value, str) or chance.random() < 0.1:
        return random_value(chance, 2)
    for _ in range(chance.randint(1, 2)):
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        action = chance.random()
        if action < 0.3 and len(value) > 1:
            del value[key]
        elif action < 0.7:
            value[key] = mutate(chance, value[key])
        elif isinstance(value, dict):
            value[chance.choice(WORDS[:7])] = random_value(chance, 2)
        else:
            value.append(random_value(chance, 2))
    return value


def random_layout(chance, data):
    if chance.random() < 0.15:
        return json.dumps(data, indent=chance.choice([None, 2]))
    writer = YAML(typ="safe", pure=True)
    writer.default_flow_style = chance.choice([False, False, None])
    writer.indent(**chance.choice([{}, {"mapping": 4, "sequence": 4, "offset": 2}]))
    writer.dump(data, out := io.StringIO())
    text = re.sub(r"(?m)(?<=[ab:\]}])$", "  # note - x", out.getvalue())
    return text.replace("\n", chance.choice(["\n", "\r\n"]))


def test_any_change_to_any_layout_reads_back_in_another_reader():
    for seed in range(200):
        chance = random.Random(seed)
        data = {"top": random_value(chance, 3), "last": "a"}
        wanted = {**data, "top": mutate(chance, copy.deepcopy(data["top"]))}
        before = random_layout(chance, data)
        after = patched(f"# head\n{before}\n# foot\n", wanted)
        assert YAML(typ="safe").load(after) == wanted, (seed, before, after)
        assert after.startswith("# head\n") and after.endswith("\n# foot\n")
