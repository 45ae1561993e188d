"""FreeBSD's uname, ps, procstat and sockstat, imitated over Linux from their manuals."""

from tests.support.openssh import script
from tests.support.programs import require


def freebsd_tools(folder):
    """A folder for the front of PATH. lsof and stty's -F do not work in it."""
    folder.mkdir()
    bodies = {
        "uname": f'[ "$1" = -s ] && echo FreeBSD || exec {require("uname")} "$@"',
        "lsof": "exit 127",
        "stty": f'case $* in *-F*) exit 1 ;; esac; exec {require("stty")} "$@"',
        "ps": f"""
            [ "$2" = wchan= ] || exec {require("ps")} "$@"
            case $(cat "/proc/$4/wchan") in
            wait_woken | *tty_read) echo ttyin ;;
            *select* | *poll*) echo select ;;
            do_wait) echo wait ;;
            *) echo nanslp ;;
            esac
        """,
        "procstat": r"""
            shift
            echo '  PID COMM                FD T V FLAGS    REF  OFFSET PRO NAME'
            for pid; do
              row="%5s %-16s %5s v %s r-------   -       - -   %s\n"
              printf "$row" "$pid" "$(cat /proc/$pid/comm)" cwd d "$(readlink /proc/$pid/cwd)"
              printf "$row" "$pid" "$(cat /proc/$pid/comm)" 0 c "$(readlink /proc/$pid/fd/0)"
            done
        """,
        "sockstat": f"""
            echo 'USER     COMMAND    PID   FD  PROTO  LOCAL ADDRESS         FOREIGN ADDRESS'
            {require("lsof")} -nP -iTCP -sTCP:LISTEN -a -c python |
              awk 'NR > 1 {{ print $3, $1, $2, $4 + 0, "tcp4", $9, "*:*" }}'
        """,
    }
    for name, body in bodies.items():
        script(folder / name, body)
    return folder
