"""The words by which a label asks for a secret, at three degrees of certainty."""

import unicodedata

from vaulterm.base.patterns import regex

_PASSWORD_WORDS = (
    r"pass ?(?:word|phrase|code)|pin|otp|(?:verification|one-time|authentication) code"
)
_PASSWORD_PROMPT = regex(rf"(?i)\b(?:{_PASSWORD_WORDS})\b(?:(?!\.\.\.|…).){{0,200}}: ?[*•]*$")
_SECRET = regex(
    rf"(?i)\b(?:{_PASSWORD_WORDS}|masked)\b|pass(?:w|phrase|code)|secret|token|credential"
    r"|\b(?:api|access|private).?key|kennwort|mot de passe|contraseña|senha|wachtwoord|hasło|парол"
    r"|密码|密碼|パスワード|비밀번호"
)

# Words that may name a secret, without accents. They must stand alone, as many words contain them.
_POSSIBLE_WORDS = (
    "pass|pw|pwd|psk|pat|pin|puk|nip|tan|[th]?otp|[2m]fa|cvc|cvv2?|ssn|keys?|seed|code|codes|token"
    "|auth|bearer|cookie|cle|clef|clave|chave|chiave|codigo|codice|kod|kode|koodi|jeton|senha|haslo"
    "|heslo|sandi|mat khau|ma khoa"
)
# Stems that match anywhere, as in a compound or before an ending.
_POSSIBLE_STEMS = (
    "passw|passphr|passcode|passkey|pass phrase|apikey|secret|segred|segret|credential|mnemonic"
    "|recovery|verification|one.time|card number|kennwort|geheim|schlussel|mot de passe"
    "|phrase de passe|contrasen|palavra.passe|wachtwoord|sleutel|losenord|nyckel|adgangskode"
    "|passord|nokkel|salasana|avain|jelszo|kulcs|klucz|klic|parol|lozink|sifre|anahtar|kunci"
    "|(?:zugangs|sicherheits|bestatigungs|einmal|toegangs|verificatie|pin)code|(?:s|api|auth)token"
    "|парол|ключ|токен|секрет|код|пин|пін|лозинк|κωδικ|κλειδ|συνθηματικ|סיסמ|מפתח|קוד"
    "|مرور|السر|مفتاح|رمز|گذرواژه|کلید|पासवर्ड|कुंजी|पिन|รหัส"
    "|密码|密碼|口令|密钥|密鑰|秘钥|私钥|金鑰|令牌|權杖|验证码|驗證碼|凭证|憑證"
    "|パスワード|パスフレーズ|パスコード|暗証|暗号|トークン|キー|鍵|シークレット|コード|認証|合言葉"
    "|비밀|암호|토큰|키|인증|패스워드"
)


def _fold_text(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold().replace("ł", "l"))
    return "".join(each for each in letters if not unicodedata.combining(each))


_POSSIBLE_SECRET = regex(f"(?<![a-z])(?:{_POSSIBLE_WORDS})(?![a-z])|{_fold_text(_POSSIBLE_STEMS)}")
_CAMEL_CASE = regex(r"(?<=[a-z])(?=[A-Z])")
_PRODUCT = regex(r"\b(?:Claude|Qwen|Kilo|Kimi|Open|VS) ?Code\b")


def is_password_prompt(line: str) -> bool:
    """Whether the line is like `Password:`, which is enough to treat it as a question."""
    return bool(_PASSWORD_PROMPT.search(line))


def names_secret(label: str) -> bool:
    """Whether the label has a word that means a secret, so a reply to it is concealed."""
    return bool(_SECRET.search(label))


def may_name_secret(label: str) -> bool:
    """Whether the label has a word such as "key". Use it where a false match costs only speed."""
    words = _fold_text(_CAMEL_CASE.sub(" ", _PRODUCT.sub("", label)))
    return bool(_POSSIBLE_SECRET.search(words))
