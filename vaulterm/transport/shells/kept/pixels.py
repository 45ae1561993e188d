"""Telling a kept shell's terminal its size in pixels, for which tmux has no command.

tmux sets cells of 16 by 32, at the start and after each resize. No standard tool changes that.
"""

import shlex

_PERL = (
    '($get,$set)=$^O eq "linux"?(0x5413,0x5414):(0x40087468,0x80087467);'
    'ioctl(STDIN,$get,$size="x"x8) or exit;($r,$c)=unpack("S2",$size);'
    'ioctl(STDIN,$set,$size=pack("S4",$r,$c,$c*$ARGV[0],$r*$ARGV[1]))'
)
_PYTHON = (
    "import fcntl,os,struct,sys,termios;c,r=os.get_terminal_size(0);w,h=map(int,sys.argv[1:]);"
    'fcntl.ioctl(0,termios.TIOCSWINSZ,struct.pack("4H",r,c,c*w,r*h))'
)


def set_pixels_command(columns: int, rows: int, width: int = 0, height: int = 0) -> str:
    """A line of sh that gives the terminal on its input cells of that size. It never fails."""
    if not (width and height):
        return ":"
    cell = f"{width // columns} {height // rows}"
    perl, python = f"perl -e {shlex.quote(_PERL)}", f"python3 -ISc {shlex.quote(_PYTHON)}"
    return f"{{ {perl} {cell} || {python} {cell} || :; }} >/dev/null 2>&1"
