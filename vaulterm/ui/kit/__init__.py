"""Styled text, colours and keys, as both the chrome and the widgets use them."""
