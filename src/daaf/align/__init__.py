"""Estimate, store and apply the geometry between an infrared and a visible camera.

`registration` chooses the source of a pair's `Rig`. A search from the images runs through
`preprocessing`, `edge_field`, `coarse_search`, `refinement`, `selection` and `displacement_fit`,
driven by `search`. `validation` and `tracking` check an existing rig, and `warping` applies one.
The thresholds and their units are in `config`.
"""

from daaf.align.black_border import unframed
from daaf.align.consensus import consensus_rig
from daaf.align.points import rig_from_points
from daaf.align.preview import overlay
from daaf.align.registration import Alignment, RegistrationMethod, align_pair, choose_rig
from daaf.align.rig import Rig
from daaf.align.search import search_rig
from daaf.align.sources import find_rig
from daaf.align.tracking import RigFollower
from daaf.align.warping import overlap, warp

__all__ = [
    "Alignment",
    "RegistrationMethod",
    "Rig",
    "RigFollower",
    "align_pair",
    "choose_rig",
    "consensus_rig",
    "find_rig",
    "overlap",
    "overlay",
    "rig_from_points",
    "search_rig",
    "unframed",
    "warp",
]
