from vaulterm.ui import notices as module
from vaulterm.ui.notices import MOST_SHOWN, Notices
from vaulterm.workspace.notice import Notice


def shown(notices):
    return [line[1].text for line in notices.lines(80)]


async def test_an_offer_waits_until_the_window_has_focus(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(module, "monotonic", lambda: clock[0])
    notices = Notices(lambda: None)
    notices.set_watched(False)
    notices.show(Notice("Copied."))
    notices.show(Notice("Keep sessions?", button="Turn on", action=print))
    clock[0] = 3600
    notices.set_watched(True)
    assert shown(notices) == ["Keep sessions?"]
    clock[0] += 60
    notices.show(Notice("Later."))
    assert shown(notices) == ["Later."]


async def test_a_stream_of_notices_is_bounded_and_spares_a_transfer():
    notices = Notices(lambda: None)
    notices.show(Notice("Sending", progress=0.5))
    for number in range(100):
        notices.show(Notice(f"note {number // 2}"))
    assert shown(notices) == ["Sending", "note 48", "note 49"][:MOST_SHOWN]
