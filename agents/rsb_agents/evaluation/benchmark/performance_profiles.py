"""Performance profiles: the share of runs above each score."""

import numpy as np
from matplotlib.figure import Figure

from ..plots import add_legend
from .leaderboard import Leaderboard


def profiles(leaderboard: Leaderboard) -> Figure:
    """This run's methods are drawn thicker than the shipped ones. Bands are 95% intervals."""
    figure, handles = Figure((7, 4.2), layout="constrained"), {}
    axes = figure.subplots()
    thresholds = np.linspace(0, max(entry.scores.max() for entry in leaderboard.entries) + 0.1, 60)
    ran = {entry.method for entry in leaderboard.entries if not entry.shipped}
    for place, entry in enumerate(leaderboard.entries):
        share, low, high = np.transpose(leaderboard.bootstrap.profile(entry.scores, thresholds))
        name = f"{entry.method} (shipped)" if entry.shipped and entry.method in ran else entry.method
        (handles[name],) = axes.plot(thresholds, share, color=f"C{place % 10}", linewidth=1.2 if entry.shipped else 2.2)
        axes.fill_between(thresholds, low, high, color=f"C{place % 10}", alpha=0.1, linewidth=0)
    axes.set(xlabel="score; each step of 1 halves the work", ylabel="share of runs that score more", ylim=(0, 1))
    axes.set_title(leaderboard.title, fontsize=10)
    add_legend(figure, handles)
    return figure
