"""A window's full-screen prompt_toolkit application, which runs its pages and dialogs."""

import asyncio
import contextlib
import contextvars
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import ParamSpec, TypeVar

from prompt_toolkit.application import Application, application, create_app_session
from prompt_toolkit.application.current import set_app
from prompt_toolkit.data_structures import Point
from prompt_toolkit.input import DummyInput
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import Layout
from prompt_toolkit.mouse_events import MouseButton, MouseEvent, MouseEventType

from vaulterm.terminal.input.events import Key, Mouse
from vaulterm.ui.kit.text import Click
from vaulterm.ui.kit.theme import Theme
from vaulterm.ui.widgets import keys
from vaulterm.ui.widgets.field import FieldCompleter
from vaulterm.ui.widgets.renderer import AreaOutput, Drawing, LayerRenderer
from vaulterm.ui.widgets.text import WHEEL_LINES, Scrollable
from vaulterm.ui.widgets.view import View
from vaulterm.workspace.layout.splits import Rect

P = ParamSpec("P")
T = TypeVar("T")
MOUSE_EVENTS = {
    ("press", "left"): MouseEventType.MOUSE_DOWN,
    ("release", "left"): MouseEventType.MOUSE_UP,
    ("move", "left"): MouseEventType.MOUSE_MOVE,
    ("press", "wheel_up"): MouseEventType.SCROLL_UP,
    ("press", "wheel_down"): MouseEventType.SCROLL_DOWN,
}

# Each application would take over the process's SIGWINCH, and hand it back wrongly when windows
# close in another order than they opened. No option turns that off.
application.attach_winch_signal_handler = contextlib.nullcontext  # type: ignore[assignment]


class _FedInput(DummyInput):
    """Never readable and never closed: keys go straight to the key processor, already decoded."""

    @property
    def closed(self) -> bool:
        return False

    def typeahead_hash(self) -> str:
        return "vaulterm"  # prompt_toolkit keeps an entry for each of these for ever

    def attach(self, input_ready_callback: Callable[[], None]) -> AbstractContextManager[None]:
        return contextlib.nullcontext()


class WindowApplication(Application[None]):
    """Draws when the painter asks, so that views, chrome and panes change in one frame."""

    renderer: LayerRenderer

    def __init__(self, theme: Theme, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._pressed_in: View | None = None
        output = AreaOutput()
        renderer = LayerRenderer(output, theme)
        # A session of its own makes `get_app()` right when several windows share the loop.
        with create_app_session(_FedInput(), output):
            super().__init__(
                Layout(renderer.root),
                key_bindings=keys.unwanted_defaults(),
                full_screen=True,
                enable_page_navigation_bindings=False,
                terminal_size_polling_interval=None,
            )
            self.renderer = renderer
            self.timeoutlen = None  # type: ignore[assignment]  # no timer after each key
            self._session = contextvars.copy_context()

    async def serve(self) -> None:
        """Run until cancelled."""
        loop = asyncio.get_running_loop()
        running = self.run_async(None, False, False, loop.slow_callback_duration)
        await loop.create_task(running, context=self._session)

    def invalidate(self) -> None:
        self._on_change()

    @property
    def completing(self) -> asyncio.Event | None:
        """Set when the completion that is under way, if one is, has finished."""
        completer = self.layout.current_buffer and self.layout.current_buffer.completer
        if isinstance(completer, FieldCompleter) and not completer.idle.is_set():
            return completer.idle
        return None

    def show(self, views: list[View]) -> None:
        """Bottom first. The last one has the focus."""
        self.renderer.show(views)
        self._pressed_in = None
        self.layout = views[-1].layout if views else Layout(self.renderer.root)
        self.layout.container = self.renderer.root

    def draw(self, area: Rect) -> Drawing:
        self.renderer.output.area = area
        self.render_counter += 1
        return self._as_current(self.renderer.draw, self.layout)

    def press(self, key: Key) -> None:
        if capture := self.renderer.views[-1].capture:
            capture(key)
        else:
            self._as_current(self._feed, keys.presses(key))

    def paste(self, text: str) -> None:
        self._as_current(self._feed, [KeyPress(Keys.BracketedPaste, text)])

    def point(self, mouse: Mouse) -> None:
        """A click, a drag or the wheel, at a place in the window."""
        top, area = self.renderer.views[-1], self.renderer.output.area
        kind = MOUSE_EVENTS.get((mouse.action, mouse.button))
        if mouse.action == "press":
            self._pressed_in = top
        # The release of the click that opened a view is none of that view's business.
        if kind is None or self._pressed_in is not top:
            return
        if not self.renderer.places:
            self.draw(area)
        x, y = mouse.x - area.x, mouse.y - area.y
        if kind not in WHEEL_LINES or self._is_scrollable_at(x, y):
            event = MouseEvent(Point(x, y), kind, MouseButton.LEFT, frozenset())
            self._as_current(self.renderer.handlers.mouse_handlers[y][x], event)
        elif top.scroller:
            top.scroller.scroll(WHEEL_LINES[kind])
        self.invalidate()

    def run_action(self, action: Click) -> None:
        """For a click on the hint line."""
        self._as_current(action)

    def _is_scrollable_at(self, x: int, y: int) -> bool:
        own = set(self.layout.walk_through_modal_area())
        return any(
            Rect(at.xpos, at.ypos, at.width, at.height).contains(x, y)
            for window, at in self.renderer.places.items()
            if window in own and isinstance(window.content, Scrollable)
        )

    def _feed(self, presses: list[KeyPress]) -> None:
        self.renderer.views[-1].bind_keys()
        self.key_processor.feed_multiple(presses)
        self.key_processor.process_keys()
        self.invalidate()

    def _as_current(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        def call() -> T:
            with set_app(self):
                for view in self.renderer.views[-1:]:
                    view.settle_focus()
                self.layout.update_parents_relations()
                return function(*args, **kwargs)

        return self._session.copy().run(call)
