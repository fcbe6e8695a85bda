"""The dear results of openings, kept for training. No verification reads them."""

from .disk import recalled, using_the_disk
