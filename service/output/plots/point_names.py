"""Names beside the points of a small scatter, placed so that none covers another."""

from typing import Any

from matplotlib.transforms import Bbox
from mpl_toolkits.mplot3d.proj3d import proj_transform

from service.core.arrays import Floats

# The sides to try in turn: an offset in points, and the alignment that goes with it.
_SIDES = (
    ((5, 0), "left", "center"),
    ((-5, 0), "right", "center"),
    ((0, 4), "center", "bottom"),
    ((0, -5), "center", "top"),
    ((3, 3), "left", "bottom"),
    ((3, -3), "left", "top"),
    ((-3, 3), "right", "bottom"),
    ((-3, -3), "right", "top"),
)
_MARK_INCHES = 0.025


def name_points(axes: Any, points: Floats, names: list[str]) -> None:
    """Call this last: it fixes the layout, to measure where the points fall."""
    figure = axes.figure
    axes.margins(0.08)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    flat = proj_transform(*points.T, axes.get_proj())[:2] if axes.name == "3d" else points.T
    places = list(zip(*flat, strict=True))
    marks = axes.transData.transform(places)
    taken = [Bbox([mark, mark]).padded(_MARK_INCHES * figure.dpi) for mark in marks]
    for place, name in zip(places, names, strict=True):
        text = axes.annotate(name, place, (0, 0), textcoords="offset points", size=7.5)
        for offset, across, down in _SIDES:
            text.set(position=offset, ha=across, va=down)
            box = text.get_window_extent()
            if axes.bbox.count_contains(box.corners()) == 4 and not box.count_overlaps(taken):
                taken.append(box.padded(_MARK_INCHES * figure.dpi, 0))
                break
        else:
            text.remove()
