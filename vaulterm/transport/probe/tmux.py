"""The former home of the multiplexers."""

from vaulterm.transport.probe.multiplexers.base import Multiplexer

UserTmux = Multiplexer
