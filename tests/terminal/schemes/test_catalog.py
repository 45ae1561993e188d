import pytest

from vaulterm.terminal.schemes.catalog import MAX_FILE_BYTES, find_scheme, load_schemes

MINE = f'["Mine"]\nforeground = "#fff"\nbackground = "102030"\nansi = {["#010203"] * 8}\n'
PROMISED = (
    "Dracula,Nord,Solarized Dark,Solarized Light,Tokyo Night,Gruvbox,Monokai,One Dark,Night Owl,"
    "Rosé Pine"
)


def test_more_than_twenty_legible_schemes_ship_with_their_origins():
    default, *others = load_schemes(None).values()
    assert (default.name, default.colours) == ("Default", None)
    assert len(others) > 20
    assert {scheme.name for scheme in others} >= set(PROMISED.split(","))
    for scheme in others:
        assert "." in scheme.origin and len(scheme.colours.ansi) == 16
        assert abs(sum(scheme.colours.foreground) - sum(scheme.colours.background)) > 300
        assert scheme.colours.ansi[8] != scheme.colours.background


@pytest.mark.parametrize("name", ["Rosé Pine", "rose-pine", "ROSE_PINE", "Rose\u0301Pine"])
def test_names_are_matched_loosely(name):
    assert find_scheme(load_schemes(None), name).name == "Rosé Pine"


def test_an_unknown_name_finds_nothing():
    assert find_scheme(load_schemes(None), "Rose") is None


def test_users_add_and_replace_schemes(tmp_path):
    path = tmp_path / "schemes.toml"
    assert load_schemes(path) == load_schemes(None)
    path.write_text(MINE + MINE.replace("Mine", "nord"), encoding="utf-8-sig", newline="\r\n")
    schemes = load_schemes(path)
    assert schemes["Mine"].colours == ((255, 255, 255), (16, 32, 48), ((1, 2, 3),) * 16)
    assert find_scheme(schemes, "Nord").colours == schemes["Mine"].colours


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[Mine", "Expected ']'"),
        ("foreground = 1", "under a heading"),
        (MINE.replace("#fff", "white"), "Mine: foreground must be a colour"),
        (MINE.replace("background", "backgrund"), "unknown field `backgrund`"),
        (MINE.replace("'#010203', ", "", 1), "16 colours"),
        (MINE.replace("Mine", "default"), "choose another name"),
        (MINE.replace("Mine", r"a\u001b[2J"), "cannot be a scheme's name"),
        pytest.param("#" * (MAX_FILE_BYTES + 1), "larger than", id="huge"),
    ],
)
def test_a_broken_file_is_named_with_its_cause(tmp_path, text, cause):
    path = tmp_path / "schemes.toml"
    path.write_text(text)
    with pytest.raises(ValueError) as error:
        load_schemes(path)
    assert str(error.value).startswith(f"{path}: ") and cause in str(error.value)
