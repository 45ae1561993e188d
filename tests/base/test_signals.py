from vaulterm.base.signals import Signal


def test_a_failing_listener_is_logged_and_the_others_still_hear(caplog):
    signal, heard = Signal(), []
    signal.connect(lambda number: 1 / number)
    signal.connect(heard.append)
    signal.emit(0)
    assert heard == [0]
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError]
    caplog.clear()


def test_a_listener_may_disconnect_while_it_is_called():
    signal, heard = Signal(), []
    stop = signal.connect(lambda _: stop())
    signal.connect(heard.append)
    signal.emit(1)
    signal.emit(2)
    assert heard == [1, 2]
