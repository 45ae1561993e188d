"""A picture as a part of a page or dialog."""

from prompt_toolkit.layout import Window

from vaulterm.terminal.images.picture import Picture, Placement, centre_picture
from vaulterm.workspace.windows import window as windows


class PictureBox(Window):
    """Shows `picture` in the middle of the space that it gets, shrunk to fit."""

    def __init__(self, window: windows.Window, picture: Picture | None = None) -> None:
        super().__init__()
        self.picture = picture
        self._window = window

    def placements(self, columns: int, rows: int) -> list[Placement]:
        if not (self.picture and columns and rows):
            return []
        whole = (0, 0, *self.picture.size)
        return [centre_picture(self.picture, whole, (columns, rows), self._window.cell_pixels, 1)]
