"""The dear results of openings, kept for training. No verification reads them."""

from .disk import cache_folder, recalled, using_the_disk
