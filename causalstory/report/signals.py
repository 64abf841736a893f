"""The plot of a screen: what adjustment did to each pair."""

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes

from causalstory.report import palette
from causalstory.report.figures import inline_svg, styled_figure
from causalstory.report.scale import Scale

__all__ = ["crude_against_adjusted"]

_STYLES = {
    "no_signal": ("#8a94a0", "o"),
    "inconclusive": (palette.AMBER, "D"),
    "explained": (palette.GREEN, "v"),
    "signal": (palette.RED, "^"),
}
_MOST_VECTOR_POINTS = 2000
_MOST_POINTS = 50_000


def crude_against_adjusted(signals: pd.DataFrame) -> Markup:
    """Pairs with no case are left out: their ratios are the prior's and the correction's."""
    is_shown = signals["n_cases"].gt(0).fillna(False) & signals["crude"].notna()
    places = np.flatnonzero(is_shown & signals["adjusted"].notna())
    if not len(places):
        return Markup()
    counts = signals["verdict"].take(places).value_counts()
    # More points would only cover each other. In rank order, even steps miss no part of the range.
    drawn = places[:: -(-len(places) // _MOST_POINTS)]
    shown = signals[["crude", "adjusted", "verdict", "measure"]].take(drawn)
    ratios = np.append(shown[["crude", "adjusted"]].to_numpy(dtype=float), 1)
    ends = ratios.min() / 1.4, ratios.max() * 1.4
    with styled_figure(height=4.4) as figure:
        axes = figure.subplots()
        _draw_guides(axes, ends)
        is_crowded = len(shown) > _MOST_VECTOR_POINTS
        for verdict, (colour, marker) in _STYLES.items():
            if len(points := shown[shown["verdict"] == verdict]):
                axes.scatter(
                    points["crude"],
                    points["adjusted"],
                    s=7 if is_crowded else 32,
                    c=colour,
                    marker=marker,
                    alpha=0.75,
                    linewidths=0,
                    rasterized=is_crowded,
                    label=f"{verdict.replace('_', ' ')} ({counts[verdict]:,})",
                )
        figure.legend(
            loc="outside upper left", ncols=2, reverse=True, markerscale=2 if is_crowded else 1.2
        )
        measure = shown["measure"].iloc[0]
        axes.set(xlabel=f"Crude {measure}", ylabel=f"Adjusted {measure}")
        return inline_svg(figure, "Crude against adjusted estimates")


def _draw_guides(axes: Axes, ends: tuple[float, float]) -> None:
    axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    ticks = Scale(*ends, is_ratio=True).ticks
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.plot(ends, ends, color=palette.MUTED, linewidth=0.8, linestyle=(0, (4, 3)))
    axes.axhline(1, color=palette.RULE, linestyle="-", zorder=0)
    axes.axvline(1, color=palette.RULE, linestyle="-", zorder=0)
