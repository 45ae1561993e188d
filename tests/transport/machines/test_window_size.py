import pytest

from vaulterm.transport.machines.ssh_terminal import MAX_WINDOW_BYTES, MIN_WINDOW_BYTES, WindowSizer

PACKET = 32768


@pytest.mark.parametrize("round_trip", [0.001, 0.05, 0.3])
@pytest.mark.parametrize("rate", [125_000, 5_000_000])
def test_a_steady_flood_keeps_the_link_full_with_little_more_in_flight(round_trip, rate):
    window = WindowSizer(round_trip)
    sizes = [window.next_size(PACKET, 100 + n * PACKET / rate) for n in range(500)]
    assert sizes[-1] > rate * round_trip * 1.5
    assert max(sizes) <= MIN_WINDOW_BYTES + rate * (2 * round_trip + 0.03)


def test_it_opens_within_a_few_round_trips_and_is_small_again_after_a_pause():
    window, size = WindowSizer(0.05), MIN_WINDOW_BYTES
    for flight in range(4):
        for packet in range(size // PACKET):
            size = window.next_size(PACKET, 100 + flight * 0.05 + packet * 1e-4)
    assert size == MAX_WINDOW_BYTES
    assert window.next_size(1, 120) == pytest.approx(MIN_WINDOW_BYTES, rel=0.01)


def test_a_flood_on_a_narrow_link_has_under_half_a_second_in_flight():
    window, rate = WindowSizer(0.05), 125_000
    sizes = [window.next_size(4096, 100 + n * 4096 / rate) for n in range(60)]
    assert sizes[-1] < rate / 2
