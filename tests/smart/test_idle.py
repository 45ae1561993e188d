from tests.smart.playing import Play, started
from vaulterm.smart.events import TtyMode
from vaulterm.smart.shell import ShellTracker


def idle_for(play, seconds, *commands):
    for _ in range(seconds):
        play.at(play.now + 1).runs(*commands, tty_mode=TtyMode(canonical=False, echo=False))


def test_equal_reports_are_skipped_and_a_change_is_not(monkeypatch):
    play = Play()
    idle_for(play, 10, "vim notes")
    with monkeypatch.context() as patch:
        patch.delattr(ShellTracker, "advance")
        idle_for(play, 10, "vim notes")
    idle_for(play, 1)
    play.expect(kind="shell")


def test_evidence_is_as_fresh_as_the_last_skipped_report():
    play = Play()
    idle_for(play, 30, "vim notes")
    assert [each.age for each in play.watcher.explain(play.now) if each.source == "process"] == [0]


def test_a_first_report_that_comes_late_does_not_start_the_skipping():
    play = Play()
    play.runs().prints(started("make")).at(play.now + 30)
    idle_for(play, 10)
    play.expect(kind="shell", state="idle")
