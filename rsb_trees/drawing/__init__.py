"""A tree, and runs on it tick by tick, as one HTML page."""

from .page import page_text
