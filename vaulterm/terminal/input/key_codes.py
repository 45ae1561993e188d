"""The numbers that terminals give to keys and buttons, and the places of keys on a keyboard."""

SHIFT, ALT, CTRL, SUPER, HYPER, META, CAPS_LOCK, NUM_LOCK = (1 << bit for bit in range(8))

# Flags of the kitty keyboard protocol.
DISAMBIGUATE, EVENT_TYPES, ALTERNATE_KEYS, ALL_KEYS, ASSOCIATED_TEXT = (1 << n for n in range(5))

PASTE_START = b"\x1b[200~"
PASTE_END = b"\x1b[201~"

CONTROL_KEYS = {"enter": 13, "tab": 9, "escape": 27, "backspace": 127, "space": 32}

# Sent as CSI or SS3 and a letter.
CURSOR_KEYS = {"up": "A", "down": "B", "right": "C", "left": "D"}
CURSOR_KEYS |= {"begin": "E", "end": "F", "home": "H"}
LETTER_KEYS = CURSOR_KEYS | {"f1": "P", "f2": "Q", "f3": "R", "f4": "S"}

# Sent as CSI, a number and a tilde.
TILDE_KEYS = {"insert": 2, "delete": 3, "page_up": 5, "page_down": 6, "menu": 29}
TILDE_KEYS |= {f"f{n}": number for n, number in enumerate((15, 17, 18, 19, 20, 21, 23, 24), 5)}

# Sent as SS3 and a letter while the keypad is in application mode.
APPLICATION_KEYPAD = dict(zip([*"0123456789*+,-./=", "enter"], "pqrstuvwxyjklmnoXM", strict=True))


def _number_from(first: int, names: str) -> dict[str, int]:
    return {name: code for code, name in enumerate(names.split(), first)}


KITTY_KEYPAD = _number_from(
    57399,
    "0 1 2 3 4 5 6 7 8 9 . / * - + enter = , "
    "left right up down page_up page_down home end insert delete begin",
)
MODIFIER_KEYS = _number_from(57358, "caps_lock scroll_lock num_lock") | _number_from(
    57441,
    "left_shift left_ctrl left_alt left_super left_hyper left_meta "
    "right_shift right_ctrl right_alt right_super right_hyper right_meta "
    "level3_shift level5_shift",
)
KITTY_KEYS = (
    MODIFIER_KEYS
    | _number_from(57361, "print_screen pause menu")
    | _number_from(57376, " ".join(f"f{index}" for index in range(13, 36)))
    | _number_from(
        57428,
        "media_play media_pause media_play_pause media_reverse media_stop media_fast_forward "
        "media_rewind media_next media_previous media_record volume_down volume_up volume_mute",
    )
)

KEY_NAMES = frozenset({*CONTROL_KEYS, *LETTER_KEYS, *TILDE_KEYS, *KITTY_KEYS} - {*MODIFIER_KEYS})

MOUSE_BUTTONS = (
    _number_from(0, "left middle right none")
    | _number_from(64, "wheel_up wheel_down wheel_left wheel_right")
    | _number_from(128, "back forward button_10 button_11")
)
MOUSE_SHIFT, MOUSE_ALT, MOUSE_CTRL, MOUSE_MOTION = 4, 8, 16, 32

# Where the letters of other alphabets lie on a US keyboard, for terminals that do not say.
# Each layout lists its letters in this order of keys. A space is a key that types no letter.
_US_KEYS = "qwertyuiop[]asdfghjkl;'zxcvbnm,./`"
_LAYOUTS = {
    "Russian": "йцукенгшщзхъфывапролджэячсмитьбю ё",
    "Ukrainian": "йцукенгшщзхїфівапролджєячсмитьбю",
    "Belarusian": "йцукенгшўзх",
    "Greek": " ςερτυθιοπ  ασδφγηξκλ  ζχψωβνμ",
    "Hebrew": "  קראטוןםפ  שדגכעיחלךף זסבהנמצתץ",
    "Arabic": "ضصثقفغعهخحجدشسيبلاتنمكطئءؤر ىةوزظذ",
    "Korean": "ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔ  ㅁㄴㅇㄹㅎㅗㅓㅏㅣ  ㅋㅌㅊㅍㅠㅜㅡ",
}

US_KEY_OF = {
    letter: key
    for letters in _LAYOUTS.values()
    for letter, key in zip(letters, _US_KEYS, strict=False)
    if letter != " "
}
US_SHIFTED = dict(zip("`1234567890-=[]\\;',./", '~!@#$%^&*()_+{}|:"<>?', strict=True))
