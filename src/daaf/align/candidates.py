"""Generate, refine and rank candidate transforms for a set of image pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daaf.align.coarse_search import search_similarity_grid
from daaf.align.config import RegistrationConfig, SearchRange
from daaf.align.edge_pyramid import EdgePyramid, build_pyramids
from daaf.align.geometry import compute_corner_distance
from daaf.align.refinement import Match, refine_transform
from daaf.align.rig import Rig
from daaf.core.parallel import map_parallel


@dataclass(frozen=True)
class CandidateMatcher:
    """Scores transforms against one or more pairs from the same rig.

    Every matrix in this interface maps infrared to visible pixels. Internally, the image with
    the narrower field of view is the template.

    Attributes:
        infrared: One pyramid per pair, all of the same size.
        visible: The same for the visible images.
        config: The thresholds of all stages.
        allow_stretch: Whether refinement may change the aspect ratio.
    """

    infrared: Sequence[EdgePyramid]
    visible: Sequence[EdgePyramid]
    config: RegistrationConfig
    allow_stretch: bool = False

    @classmethod
    def from_images(
        cls, infrared: np.ndarray, visible: np.ndarray, config: RegistrationConfig
    ) -> Self:
        """Create a matcher for one HxW infrared image on 0..255 and one uint8 RGB image."""
        infrared_pyramid, visible_pyramid = build_pyramids(infrared, visible, config)
        return cls([infrared_pyramid], [visible_pyramid], config)

    def find_matches(self, search_range: SearchRange) -> list[Match]:
        """Search `search_range`, and return its best matches by descending z-score."""
        return self.rank_candidates(self.generate_candidates(search_range))

    def generate_candidates(self, search_range: SearchRange) -> np.ndarray:
        """Return the coarse search's Nx3x3 transforms, best first."""
        config = self.config.coarse_search
        if search_range.is_visible_template:
            inverses = search_similarity_grid(self.visible, self.infrared, search_range, config)
            return np.linalg.inv(inverses)
        return search_similarity_grid(self.infrared, self.visible, search_range, config)

    def rank_candidates(self, candidates: np.ndarray) -> list[Match]:
        """Screen Nx3x3 transforms with one refinement step, and refine the best on two grids.

        Returns:
            Distinct matches by descending z-score, which is the mean over both grids.
        """
        config = self.config.candidates
        distinct = candidates[self._select_distinct_indices(candidates, config.screened_count)]
        screened = map_parallel(
            lambda matrix: self.refine_once(matrix, config.coarse_grid_side), distinct
        )
        refined: list[Match] = []
        for match in self.suppress_duplicates(screened)[: config.ranked_count]:
            if refined and match.z_score < max(
                config.min_runner_up_z_score, config.min_runner_up_ratio * refined[0].z_score
            ):
                break
            coarse = self._refine_to_convergence(match.matrix, config.coarse_grid_side)
            fine = self._refine_to_convergence(coarse.matrix, config.fine_grid_side)
            refined.append(replace(fine, z_score=(coarse.z_score + fine.z_score) / 2))
        return self.suppress_duplicates(refined)

    def refine_by_bootstrap(self, match: Match) -> Match:
        """Average the bootstrap estimates on three grids, which varies less than any one."""
        config = self.config.candidates
        grid_sides = config.coarse_grid_side, config.fine_grid_side, config.finest_grid_side
        estimates = [self.refine_once(match.matrix, side, bootstrap=True) for side in grid_sides]
        matrix = np.mean([estimate.matrix for estimate in estimates], axis=0)
        uncertainty = float(np.mean([estimate.corner_uncertainty for estimate in estimates]))
        return replace(match, matrix=matrix, corner_uncertainty=uncertainty)

    def refine_once(self, matrix: np.ndarray, grid_side: int, bootstrap: bool = False) -> Match:
        """Run one step of `refine_transform`."""
        is_swapped = self.compute_fov_ratio(matrix) >= self.config.candidates.template_swap_ratio
        match = refine_transform(
            self.visible if is_swapped else self.infrared,
            self.infrared if is_swapped else self.visible,
            np.linalg.inv(matrix) if is_swapped else matrix,
            self.limit_grid_side(matrix, grid_side),
            self.config.refinement,
            bootstrap=bootstrap,
            allow_stretch=self.allow_stretch,
        )
        return replace(match, matrix=np.linalg.inv(match.matrix)) if is_swapped else match

    def build_rig(self, match: Match) -> Rig:
        matrix = np.vstack([match.matrix[:2], (0, 0, 1)])
        return Rig(matrix, self.infrared[0].size, self.visible[0].size)

    def compute_fov_ratio(self, matrix: np.ndarray) -> float:
        """Return the side of the infrared field of view divided by the visible one's."""
        return np.sqrt(abs(np.linalg.det(matrix))) * self.infrared[0].side / self.visible[0].side

    def limit_grid_side(self, matrix: np.ndarray, grid_side: int) -> int:
        """Reduce `grid_side` by up to half, so that both images have detail at its resolution."""
        fov_ratio = self.compute_fov_ratio(matrix)
        infrared_overlap_side = self.infrared[0].side / max(fov_ratio, 1)
        visible_overlap_side = self.visible[0].side * min(fov_ratio, 1)
        native_side = min(infrared_overlap_side, visible_overlap_side)
        max_side = self.config.candidates.max_oversampling * native_side
        return int(np.clip(max_side, grid_side / 2, grid_side))

    def suppress_duplicates(self, matches: list[Match]) -> list[Match]:
        """Sort by descending z-score, and drop each match that is close to a better one."""
        ranked = sorted(matches, key=lambda match: -match.z_score)
        matrices = np.array([match.matrix for match in ranked])
        return [ranked[index] for index in self._select_distinct_indices(matrices, len(ranked))]

    def compute_distance(self, matrices: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Return the mean corner distance between transforms, in infrared image sides."""
        return compute_corner_distance(matrices, reference, self.infrared[0].size)

    def _refine_to_convergence(self, matrix: np.ndarray, grid_side: int) -> Match:
        for _ in range(self.config.candidates.max_iterations):
            match = self.refine_once(matrix, grid_side)
            if match.step_size < self.config.candidates.convergence_step:
                break
            matrix = match.matrix
        return match

    def _select_distinct_indices(self, matrices: np.ndarray, max_count: int) -> list[int]:
        """Select up to `max_count` of the ranked `matrices` by greedy non-maximum suppression."""
        selected: list[int] = []
        is_available = np.ones(len(matrices), bool)
        while is_available.any() and len(selected) < max_count:
            selected.append(int(is_available.argmax()))
            distances = self.compute_distance(matrices, matrices[selected[-1]])
            is_available &= distances > self.config.candidates.min_distinct_distance
        return selected
