"""Where the letters of other alphabets lie on a US keyboard, for terminals that do not say."""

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
