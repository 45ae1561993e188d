import pytest

from tests.smart.playing import LINES, PROMPT, Play, ended, started
from tests.support.headless import at_prompt, headless
from vaulterm.features.notifications.feature import NotificationsFeature
from vaulterm.smart.events import LinkLost, SessionStarted, TtyReading
from vaulterm.smart.programs.harmless_lines import redact
from vaulterm.smart.status import News


@pytest.mark.parametrize(
    ("line", "quoted"),
    [
        ("npm run build && ls /nope", "npm run build && ls /nope"),
        ("NODE_ENV=test make 2>&1|tee log", "NODE_ENV=test make 2>&1|tee log"),
        ("export KEY=hunter2; make && make test", "export …; make && make test"),
        ("A='b c' up --token=abc|tee log", "… up …|tee log"),
        ("psql pg://me:p@ss@db/a | less", "psql … | less"),
        ("cd x && mysql -psecret", "cd x && mysql …"),
        ("curl -H 'Authorization: Bearer a;b' | jq", "curl … | jq"),
        ('make; npm run deploy --token "a|b" -v', "make; npm run deploy …"),
        ("echo hunter2 | sudo -S true", "echo … | sudo …"),
        (r"cd x; mysql -pa\;b; make", "cd x; mysql …"),
        (r"""make; login "a\";b" c""", "make; login …"),
        ("make; login $'a\\';b'", "make; login …"),
        ("cat <<END | login\na;b\nEND", "cat …"),
        ("make; make # a;b", "make; make …"),
        ("make; login 'a;b", "make; login …"),
        ("make; hunter$(echo 2)", "make; …"),
    ],
)
def test_only_words_that_are_known_to_be_harmless_are_quoted(line, quoted):
    assert redact(line) == quoted


@pytest.mark.parametrize(
    ("line", "named"),
    [("(cd app && make)", "… (make)"), ("cd $(pwd) && make", "cd … (make)"), ("ls && make", None)],
)
def test_a_program_that_was_redacted_from_its_line_is_still_named(line, named):
    play = Play().prints(PROMPT + started(line)).at(1).runs("make").at(20).prints(ended(0))
    assert [each.redacted for each in play.effects if isinstance(each, News)] == [named or line]


async def test_no_news_of_a_line_takes_its_secret_out_of_the_app():
    line = f"curl -u me:hunter2 https://example.org/{'a' * 60} | jq"

    def running():
        return Play().prints(PROMPT + started(line)).at(1).runs("curl").at(20)

    reads = running().shows(f"me@web:~$ {line}\n").at(21)
    plays = [
        running().prints(ended(1)),
        running().tell(LinkLost()),
        running().tell(SessionStarted(resumed=True)).at(22).runs(),
        reads.runs("curl", reading=TtyReading("blocked", LINES, 21, only_reads=True)),
    ]
    async with headless() as registry:
        pane, sent = await at_prompt(registry), []
        registry.app[NotificationsFeature].notifier.post = lambda *news: sent.append(news)
        for play in plays:
            (news,) = (effect for effect in play.effects if isinstance(effect, News))
            registry.workspace.pane_events.news_raised.emit(pane, news)
    titles = ["curl … | jq failed", "curl … | jq failed", "curl … | jq finished", "curl needs you"]
    assert [news[2] for news in sent] == titles
    assert "hunter2" not in str(sent)
