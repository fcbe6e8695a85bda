"""The version of the verifier's numbers."""

VERIFIER_VERSION = 2
"""It fixes bounds, trees and work, and a change to any of them raises it. Files that name none are of version 1."""
