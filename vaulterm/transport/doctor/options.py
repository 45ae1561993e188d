"""What became of each option that the ssh config sets for a host."""

from collections.abc import Iterator

from vaulterm.config.models import Host
from vaulterm.config.openssh.query import find_ssh
from vaulterm.transport.doctor.features import Finding

STEP = "ssh config"


def check_options(host: Host) -> Iterator[Finding]:
    for hop in host.jump:
        for finding in _check(hop):
            yield finding._replace(detail=f"For {hop.name}: {finding.detail}")
    yield from _check(host)


def _check(host: Host) -> Iterator[Finding]:
    review = host.ssh.review
    if review.applied:
        yield Finding(STEP, "ok", f"Applied: {', '.join(review.applied)}.")
    if names := ", ".join(review.for_openssh):
        if host.login == "builtin":
            detail = f"Not applied, because this host's login is set to builtin: {names}."
            yield Finding(STEP, "warn", detail, "Set its login to auto.")
        elif not find_ssh():
            detail = f"Not applied, because ssh is not installed: {names}."
            yield Finding(STEP, "warn", detail, "Install the OpenSSH client.")
        else:
            yield Finding(STEP, "ok", f"Left to OpenSSH: {names}.")
    if host.login == "builtin" and host.ssh.control_path:
        detail = "A master at ControlPath is not used, because this host's login is set to builtin."
        yield Finding(STEP, "warn", detail, "Set its login to auto.")
    if review.cosmetic:
        yield Finding(STEP, "ok", f"Only for what ssh itself prints: {', '.join(review.cosmetic)}.")
    for name, instead in review.not_applied:
        yield Finding(STEP, "warn", f"{name} is not applied: {instead}.")
