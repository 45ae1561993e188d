# shellcheck shell=sh
# Sourced by scripts/run and scripts/test, which set $root.

find_python() {
    for candidate in "${PYTHON:-python3}" python3.14 python3.13 python3.12 python3.11 python; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "Vaulterm needs Python 3.11 or newer. Install it, or name it in PYTHON." >&2
    return 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif [ -t 0 ]; then
        sudo "$@"
    else
        sudo -n "$@"
    fi
}

apt_install() {
    as_root apt-get update -qq || echo "apt-get update failed; trying the lists at hand." >&2
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

create_venv() {
    python=$(find_python) || exit 1
    # Debian and Ubuntu ship this part of Python separately.
    if ! "$python" -c 'import ensurepip' 2>/dev/null; then
        package=$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')
        echo "Installing $package, without which this Python cannot make an environment." >&2
        apt_install "$package" >&2 || {
            echo "Install $package, then run this again." >&2
            exit 1
        }
    fi
    "$python" -m venv --clear "$venv"
}

# prepare_venv run|dev: install the checkout into .venv, unless that is done and still current.
prepare_venv() {
    venv=${root:?}/.venv
    wanted=$(cat "$root/pyproject.toml" "$root/scripts/constraints.txt" | cksum)
    if [ ! -x "$venv/bin/pip" ] || [ ! -x "$venv/bin/python" ] ||
        [ "$(cat "$venv/checkout" 2>/dev/null)" != "$root" ]; then
        create_venv
        echo "$root" >"$venv/checkout" # an environment does not survive a move
    fi
    if [ "$(cat "$venv/installed-$1" 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    echo "Installing Vaulterm and what it needs into $venv" >&2
    requirement=.
    constraints=/dev/null
    if [ "$1" = dev ]; then
        requirement='.[dev]'
        constraints=scripts/constraints.txt
    fi
    (cd "$root" && "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
        --constraint "$constraints" --editable "$requirement" </dev/null >&2)
    echo "$wanted" | tee "$venv/installed-run" >"$venv/installed-$1"
}
