"""A picture as a part of a page or dialog."""

from prompt_toolkit.layout import Container, UIContent, UIControl, Window

from vaulterm.terminal.images.picture import Picture, Placement, centred
from vaulterm.workspace.windows import window as windows


class PictureBox(UIControl):
    """Shows `picture` in the middle of the space that it gets, shrunk to fit."""

    def __init__(self, window: windows.Window, picture: Picture | None = None) -> None:
        self.picture = picture
        self._window = window
        self._container = Window(self)

    def __pt_container__(self) -> Container:
        return self._container

    def create_content(self, width: int, height: int) -> UIContent:
        return UIContent(show_cursor=False)

    def placements(self, columns: int, rows: int) -> list[Placement]:
        if not (self.picture and columns and rows):
            return []
        whole = (0, 0, *self.picture.size)
        return [centred(self.picture, whole, (columns, rows), self._window.cell_pixels, 1)]
