"""Holds Review's store, which is made at first use so that a launch loads none of Review."""

from functools import cached_property
from typing import TYPE_CHECKING

from vaulterm.workspace.app import Feature

if TYPE_CHECKING:
    from vaulterm.features.review.comments import ReviewStore


class ReviewFeature(Feature):
    @cached_property
    def store(self) -> "ReviewStore":
        from vaulterm.features.review.comments import ReviewStore

        return ReviewStore(self.app.stores.state)
