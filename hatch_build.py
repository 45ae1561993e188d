"""Makes a wheel need an optional package only where that has a wheel, so nothing is compiled.

That turns on the C library or the version of macOS, which no marker in pyproject.toml can test.

This is the build backend too: hatchling's, without its short cut to the metadata. That skips the
hook, and so uv would install neither package.
"""

from hatchling.build import (
    build_editable,
    build_sdist,
    build_wheel,
    get_requires_for_build_editable,
)
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags

__all__ = ["build_editable", "build_sdist", "build_wheel", "get_requires_for_build_editable"]

# The platform tags of each one's wheels.
OPTIONAL = {
    # Pinned exactly: the adapter calls its raw C interface.
    "pyghostty==0.1.3": {
        *("macosx_13_0_arm64", "macosx_13_0_x86_64"),
        *("manylinux_2_28_aarch64", "manylinux_2_27_x86_64"),
    },
    "pqcrypto>=1,<1.1": {
        *("macosx_11_0_arm64", "macosx_10_12_x86_64"),
        *("manylinux_2_34_aarch64", "manylinux_2_34_x86_64"),
        *("musllinux_1_2_aarch64", "musllinux_1_2_x86_64"),
    },
}


def optional_for(tags):
    """What a system with these tags, newest first, can have, and the newest tag that this needs."""
    found = [each for each, wheels in OPTIONAL.items() if not wheels.isdisjoint(tags)]
    return found, next((tag for tag in tags if any(tag in OPTIONAL[each] for each in found)), None)


class OptionalPackagesHook(BuildHookInterface):
    def initialize(self, version, build_data):
        requirements, platform = optional_for(list(platform_tags()))
        build_data["dependencies"] += requirements
        if platform:
            build_data["tag"] = f"py3-none-{platform}"  # so that no older system takes this wheel
