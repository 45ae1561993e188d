import pytest

from tests.support.engines import terminal
from tests.terminal.prediction.simulation import BACKSPACE, LEFT, RIGHT
from vaulterm.terminal.prediction.keystrokes import read_keystroke
from vaulterm.terminal.prediction.predictor import MAX_KEYS, Predictor
from vaulterm.terminal.prediction.round_trip import RoundTrip
from vaulterm.terminal.prediction.safety import ForegroundFacts, ScreenFacts
from vaulterm.terminal.rows.cells import plain

READLINE, FULL_SCREEN, HIDE = "\x1b[?2004h", "\x1b[?1049h\x1b[?2004h", "\x1b[?25l"
VIM = FULL_SCREEN + "\r\n~\r\n~\r\n-- INSERT --\x1b[H"
TMUX = FULL_SCREEN + "\x1b[4H[0] bash\x1b[H"
ROUND_TRIP = 0.2


class Script:
    """Each output arrives a round trip after whatever came before it."""

    def __init__(self, output, foreground=None):
        self.emulator = terminal("ghostty", columns=24)
        self.foreground = foreground or ForegroundFacts()
        self.predictor = Predictor()
        self.predictor.round_trip = ROUND_TRIP
        self.now = 0.0
        self.output(output)

    def output(self, text, after=ROUND_TRIP):
        self.now += after
        emulator = self.emulator
        emulator.feed(text.encode())
        frame = emulator.screen_rows(), emulator.cursor
        self.predictor.record_screen(
            ScreenFacts(*frame, 24, emulator.modes, self.foreground), self.now
        )
        return self

    def press(self, *keys, by_user=True):
        for key in keys:
            self.predictor.record_key(read_keystroke(key.encode(), self.now, by_user=by_user))
        return self

    def echo(self, text):
        return self.press(*text).output(text)

    @property
    def row(self):
        return self.predictor.guess(self.now).row()

    @property
    def shown(self):
        """With a bar for the caret."""
        line = self.predictor.guess(self.now)
        return line and f"{line.text_before}|{plain(line.row())[len(line.text_before) :]}"


@pytest.mark.parametrize(
    ("keys", "shown"),
    [
        (["c"], "$ abc|"),
        ([BACKSPACE], "$ a|"),
        ([LEFT, "日"], "$ a日|b"),
        (["\x1bOD", "\x1b[1;129D", "\x1b[C"], "$ a|b"),
        (["日", "本", LEFT, BACKSPACE], "$ ab|本"),
        ([BACKSPACE] * 5, "$ |"),
        ([RIGHT], None),
        (["c", "\t", "d"], "$ abc|"),
        (["\u0301"], None),
        (["pasted"], None),
        (["c"] * 30, f"$ ab{'c' * 19}|"),
    ],
)
def test_keys_are_guessed_up_to_the_first_unknown(keys, shown):
    assert Script("$ ").echo("ab").press(*keys).shown == shown


@pytest.mark.parametrize(
    ("output", "foreground", "trusted"),
    [
        ("web1% ", None, True),
        (">>> ", None, True),
        (READLINE + "any prompt ", None, True),
        (VIM, None, True),
        (TMUX + "web$ ", ForegroundFacts(editor=False), True),
        (VIM, ForegroundFacts(editor=True), True),
        (FULL_SCREEN + "❯ ", ForegroundFacts(agent=True), True),
        (FULL_SCREEN + "❯ a long line\r\n  ", ForegroundFacts(agent=True), True),
        (FULL_SCREEN + "12 tokens\r\n────\r\n❯ ", ForegroundFacts(agent=True), True),
        (READLINE + "Bad password:\r\nme@web:~/secrets$ ", ForegroundFacts(command=True), True),
        (READLINE + "[me@web keys]$ ", None, True),
        (READLINE + "~/token on main\r\n❯ ", ForegroundFacts(idle_shell=True), True),
        (READLINE + "In [1]: ", None, True),
        ("", None, False),
        ("Connecting... ", None, False),
        ("Copied 45% ", None, False),
        ("==> Installing ", None, False),
        (TMUX, None, False),
        (READLINE + "API key\r\n$ ", ForegroundFacts(command=True), False),
        (READLINE + "Nenosiri > ", ForegroundFacts(unsettled=True), False),
        (READLINE + "me@web ~/keys> ", ForegroundFacts(unsettled=True), True),
        (VIM, ForegroundFacts(editor=False), False),
        ("> ", ForegroundFacts(reads_lines=True), False),
        (READLINE + "$ ", ForegroundFacts(hides_input=True), False),
        (READLINE + "Passphrase> ", None, False),
        (HIDE + "$ ", None, False),
    ],
)
def test_only_a_line_editors_echo_counts(output, foreground, trusted):
    assert bool(Script(output, foreground).echo("a").press("b").shown) == trusted


@pytest.mark.parametrize(
    ("output", "foreground"),
    [
        (FULL_SCREEN + "\r\n!bash [running]\r\n~\r\n[No Name]\x1b[H", ForegroundFacts(editor=True)),
        (FULL_SCREEN + "\r\n!bash [running]\r\n~\r\n[No Name]\x1b[H", None),
        (FULL_SCREEN + "\r\n~\r\n-- TERMINAL --\x1b[H$ ", ForegroundFacts(editor=True)),
        (FULL_SCREEN + "\r\n-- INSERT --\r\n!bash [running]\x1b[H", ForegroundFacts(editor=True)),
        (READLINE, ForegroundFacts(editor=True)),
        (READLINE, ForegroundFacts(multiplexer=True)),
        (READLINE + "\x1b[4H[0] bash\x1b[H", None),
        (FULL_SCREEN + "\r\n────\r\n-- INSERT --\x1b[H", ForegroundFacts(True, multiplexer=True)),
        (FULL_SCREEN + "│ Shell sudo id\r\n│ ", ForegroundFacts(agent=True)),
        (FULL_SCREEN + "❯ sudo id\r\n", ForegroundFacts(agent=True)),
    ],
)
def test_the_echo_in_a_programs_inner_terminal_may_be_the_drivers(output, foreground):
    assert Script(output, foreground).echo("a").press("b").shown is None


def test_a_caret_that_is_painted_for_an_inner_terminal_proves_nothing():
    script = Script(f"{FULL_SCREEN}{HIDE}\x1b[7m \x1b[m\b").press("a")
    assert script.output("a\x1b[7m \x1b[m\b").press("b").shown is None


def test_the_prompt_of_the_pane_to_the_left_does_not_count():
    script = Script(TMUX + "$ ").echo("a").press("\x02o").output("\r$     │")
    assert script.echo("p").press("w").shown is None


@pytest.mark.parametrize(
    "label",
    [
        *("API key", "Access token", "GITHUB_TOKEN", "clientSecret", "PIN", "OTP", "2FA code"),
        *("Passphrase", "Seed words", "Kennwort", "API-Schlüssel", "Clé API", "Contraseña"),
        *("Hasło", "Şifre", "Пароль", "Κωδικός", "密码", "APIキー", "パスワード", "비밀번호"),
        *("Nenosiri:", "Your first pet?"),
    ],
)
@pytest.mark.parametrize(
    "layout",
    ["{} ", "{} > ", "{}\r\n> ", "{}\r\n\r\n❯ ", "│ {} │\r\n╭──╮\r\n│ > ", "{}\r\n", "│ {} │ "],
)
def test_nothing_is_guessed_in_a_field_for_a_secret(label, layout):
    assert Script(READLINE + layout.format(label)).echo("a").press("b").shown is None


def test_guesses_stop_once_a_prompt_turns_out_to_be_a_commands_field():
    script = Script(READLINE + "Nenosiri > ").echo("a").press("b")
    script.foreground = ForegroundFacts(command=True)
    assert script.output("", after=0.01).shown is None


@pytest.mark.parametrize("mask", "*•x")
def test_a_mask_is_no_echo_even_when_the_password_begins_with_it(mask):
    assert Script(READLINE + "> ").echo(mask).echo(mask).press("s").shown is None


def test_a_late_echo_of_the_command_is_not_taken_for_the_passwords():
    script = Script(READLINE + "$ ").press(*"su\rsurf")
    assert script.output("s").shown is None
    assert script.output("u", after=0).shown is None


def test_a_password_that_is_typed_ahead_cannot_pass_for_a_prompt():
    script = Script("$ ").echo("su").press("\r").output("\r\n")
    assert script.echo("pa$ ").echo("s").press("w").shown is None


def test_a_cursor_that_moves_over_the_letter_pressed_is_no_echo():
    assert Script(VIM + "lll\r").press("l").output("\x1b[C").press("j").shown is None


def test_text_is_found_after_an_editors_commands():
    script = Script(VIM + "one\r").press(*"jjA").output("\x1b[3C").echo("s")
    assert script.press("!").shown == "ones!|"


def test_what_a_script_sends_is_not_guessed():
    assert Script("$ ").echo("a").press("b", by_user=False).press("c").shown is None


def test_a_wrong_guess_goes_when_the_server_draws_something_else():
    script = Script("$ ").echo("a").press("b", "c")
    assert script.output("B").shown is None


def test_a_guess_that_is_never_answered_lapses_and_a_late_echo_resumes():
    script = Script("$ ").echo("a").press("b")
    assert script.output("", after=2 * ROUND_TRIP).shown is None
    assert script.press("c").shown is None
    assert script.output("b", after=0.01).shown == "$ abc|"


def test_a_letter_and_its_backspace_may_leave_no_trace():
    script = Script("$ ").echo("a").press("b", BACKSPACE).output("", after=1)
    assert script.press("c").shown == "$ ac|"


def test_unasked_output_ends_the_guessing():
    script = Script(READLINE + "$ ").echo("a").output("\r\nPassword: ")
    assert script.press("s").shown is None


def test_the_prompt_is_remembered_for_a_recalled_line():
    script = Script("$ ").echo("a").press("\r").output("\r\n$ ").press("\x1b[A").output("ls")
    assert script.echo("b").press(*[BACKSPACE] * 9).shown == "$ |"


@pytest.mark.parametrize("grey", ["90", "2", "38;5;240", "38;2;85;85;85"])
def test_a_suggestion_is_typed_over_or_dropped(grey):
    def suggesting():
        return Script("$ ").press("g").output(f"g\x1b[{grey}mit log\x1b[m\x1b[6D")

    assert suggesting().press("i").row == f"$ gi\x1b[0;{grey}mt log"
    assert suggesting().press("o").row == "$ go"
    assert suggesting().press(BACKSPACE).row == "$"
    assert suggesting().press(RIGHT).shown is None


def test_the_caret_is_not_guessed_past_the_last_column():
    script = Script(READLINE + "\x1b[24Gz\x1b[21G> ").echo("a")
    assert script.press(RIGHT, "b").shown is None


def test_a_right_hand_prompt_and_a_border_stay_put():
    assert Script("$ \x1b[20G12:00\x1b[3G").echo("a").press("b").shown == f"$ ab|{' ' * 15}12:00"
    assert Script("│ >     │\x1b[5G").echo("a").press(*"bcdef").shown == "│ > abc| │"


@pytest.mark.parametrize("parked", ["\b", "\x1b[4H"])
def test_a_painted_caret_moves_with_the_guess(parked):
    script = Script(f"{HIDE}❯ \x1b[7m \x1b[m{parked}").press("a")
    script.output(f"\x1b[H❯ a\x1b[7m \x1b[m{parked}")
    assert script.press("b").row == "❯ ab\x1b[0;7m "
    assert script.press(LEFT).row == "❯ a\x1b[0;7mb"


def test_a_box_that_moves_down_the_screen_is_followed():
    script = Script("> ").echo("a").press("b").output("\r\x1b[Kworking\r\n> a", after=0.01)
    assert (script.shown, script.predictor.guess(script.now).y) == ("> ab|", 1)


def test_a_guess_takes_the_colour_of_the_text_before_it():
    assert Script("$ \x1b[32m").echo("a").press("b").row == "$ \x1b[0;32mab"


def test_keys_without_an_echo_are_not_kept_for_ever():
    script = Script("$ ").press(*"a" * (MAX_KEYS * 2))
    assert script.echo("b").press("c").shown == "$ bc|"


def test_the_round_trip_follows_echoes_and_ignores_one_slow_program():
    trip = RoundTrip(0.001)
    for start in (10, 20):
        trip.record_input(b"a", start)
        trip.record_input(b"b", start + 0.1)
        trip.record_output(b"a", start + 0.15)
    assert trip.seconds == pytest.approx(0.15)
    trip.record_input(b"q", 30)
    trip.record_output(b"no echo", 39)
    assert trip.seconds == pytest.approx(0.15)
    trip.record_probe(0.004)
    assert trip.seconds == 0.004
