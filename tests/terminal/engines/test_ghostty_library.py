"""Our declarations against pyghostty's generated ones. A wrong one would corrupt memory."""

import ctypes
import importlib
import json

import pytest

from tests.support.engines import require_engine, terminal
from vaulterm.terminal.emulator import Point


@pytest.fixture
def ours():
    require_engine("ghostty")
    return vars(importlib.import_module("vaulterm.terminal.engines.ghostty.library"))


@pytest.fixture
def theirs(ours):
    return importlib.import_module("pyghostty")


def subclasses(namespace, base):
    return {n: v for n, v in namespace.items() if isinstance(v, type) and issubclass(v, base)}


def assert_same_signature(function, result, arguments, ffi, name):
    assert [ctypes.sizeof(a) for a in arguments] == [ffi.sizeof(a) for a in function.args], name
    expected = None if function.result.kind == "void" else ffi.sizeof(function.result)
    assert (result and ctypes.sizeof(result)) == expected, name


def test_constants(ours, theirs):
    constants = {n: v for n, v in ours.items() if n.isupper() and isinstance(v, int)}
    constants |= {f"TERMINAL_OPT_{option.name}": option for option in ours["Option"]}
    constants |= {f"TERMINAL_DATA_{key.name}": key for key in ours["Data"]}
    assert constants == {name: getattr(theirs.lib, f"GHOSTTY_{name}") for name in constants}


def test_structures(ours, theirs):
    structures = subclasses(ours, ctypes.Structure)
    assert "Style" in structures
    for name, structure in structures.items():
        ffi, real = theirs.ffi, theirs.ffi.typeof(f"Ghostty{name}")
        fields = [(n, getattr(structure, n)) for n, _ in structure._fields_]
        assert [(n, f.offset, f.size) for n, f in fields] == [
            (n, f.offset, ffi.sizeof(f.type)) for n, f in real.fields
        ]
        assert ctypes.sizeof(structure) == ffi.sizeof(real), name


def test_functions(ours, theirs):
    functions = [value for value in ours.values() if isinstance(value, ctypes._CFuncPtr)]
    assert functions
    for function in functions:
        real = theirs.ffi.typeof(theirs.ffi.addressof(theirs.lib, function.__name__))
        assert_same_signature(real, function.restype, function.argtypes, theirs.ffi, function)


def test_callbacks(ours, theirs):
    callbacks = subclasses(ours, ctypes._CFuncPtr)
    assert callbacks
    for name, callback in callbacks.items():
        real = theirs.ffi.typeof(f"Ghostty{name}")
        assert_same_signature(real, callback._restype_, callback._argtypes_, theirs.ffi, name)


def test_bits_of_a_cell(theirs):
    cells = importlib.import_module("vaulterm.terminal.engines.ghostty.cells")
    types = json.loads(theirs.ffi.string(theirs.lib.ghostty_type_json()))["types"]
    bits = types["GhosttyCell"]["bits"]
    names = ("content_tag", "content", "style_id", "wide", "hyperlink")
    assert [(bits[name]["lsb"], bits[name]["width"]) for name in names] == [
        (cells.TAG, 2),
        (cells.CONTENT, 24),
        (cells.STYLE, 16),
        (cells.WIDE, 2),
        (cells.LINK, 1),
    ]


def test_use_after_close_raises_and_touches_no_freed_memory():
    emulator = terminal("ghostty", "text")
    anchor = emulator.anchor(Point(0, 0))
    emulator.close()
    for call in (lambda: emulator.feed(b"x"), emulator.screen_text, lambda: emulator.resize(5, 5)):
        with pytest.raises(RuntimeError):
            call()
    assert anchor.point is None
    anchor.release()
