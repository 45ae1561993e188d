import wcwidth

from vaulterm.base.width import iter_graphemes, text_width


def test_the_shortcut_for_narrow_characters_agrees_with_wcwidth():
    for character in map(chr, range(0xA0, 0x3100)):
        text = f"a{character}{character}"
        assert list(iter_graphemes(text)) == list(wcwidth.iter_graphemes(text))
        if character != "\u200d":
            assert text_width(text) == wcwidth.wcswidth(text), hex(ord(character))
