"""Thresholds of registration: one frozen dataclass per algorithm, combined in `RegistrationConfig`.

Units:
    side: An image's side is the square root of its area. A distance "in sides" is a fraction of
        the infrared image's side, so it does not depend on resolution.
    grid side: The side, in pixels, of the grid to which an algorithm resamples the images.
    z-score: An edge correlation divided by its standard deviation over all shifts.
    FOV ratio: The side of the template's field of view divided by the target's.
    intensity: 0 to 255.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class PreprocessingConfig:
    """Downscaling, destriping and letterbox removal."""

    max_infrared_length: int = 1280
    """Pixels. An infrared image with a longer edge is downscaled first."""
    max_visible_length: int = 1600
    """Pixels. The same for the visible image."""
    min_destriping_length: int = 8
    """Pixels. Smaller images are not destriped."""
    min_stripe_covariance: float = 0.7
    """Squared intensity that the column profiles of both image halves must have in common."""
    stripe_noise_weight: float = 0.25
    """Fraction of the two profiles' squared difference that is added to that minimum."""
    max_letterbox_contrast: int = 6
    """Intensity range of a row or column that counts as blank."""
    min_content_fraction: float = 0.25
    """If no more than this fraction of the lines has content, nothing is cropped."""
    letterbox_margin_divisor: int = 50
    """The image's length over this is also cropped next to a bar, to remove JPEG ringing."""


@dataclass(frozen=True)
class EdgeFieldConfig:
    """The double-angle gradient field."""

    min_sigma: float = 0.5
    """Pixels of Gaussian smoothing for a noise-free image."""
    max_sigma: float = 1.7
    """Pixels of Gaussian smoothing for a very noisy image."""
    sigma_per_noise: float = 0.08
    """Pixels of smoothing per intensity level of noise, added in quadrature."""
    normalization_window: int = 5
    """Pixels. The box over which gradient energy is normalized."""
    energy_floor_weight: float = 0.6
    """Weight of the mean gradient energy and the noise energy in the normalization."""
    high_pass_window: int = 21
    """Pixels. The box whose mean orientation is subtracted."""


@dataclass(frozen=True)
class SearchRange:
    """The transforms that one coarse search tries."""

    fov_ratios: tuple[float, float]
    """Minimum and maximum FOV ratio."""
    rotation_degrees: tuple[float, ...]
    grid_side: int
    """The cost grows with its cube."""
    stretches: tuple[float, ...] = (1,)
    """Factors on the template's aspect ratio."""
    center: tuple[float, float] | None = None
    """The expected center of the template in target pixels, or None to try every shift."""
    is_visible_template: bool = False
    """Search for the visible image inside the infrared image, instead of the reverse."""


@dataclass(frozen=True)
class CoarseSearchConfig:
    """Exhaustive FFT correlation over scale, rotation and shift."""

    max_overhang: float = 0.2
    """Fraction of the template's width or height that may lie outside the target."""
    scale_step: float = 3.3
    """Grid pixels by which the side grows per scale. A corner is then at most 1.2 pixels off."""
    peak_count: int = 2
    """Peaks kept per scale and rotation."""
    suppression_radius: int = 4
    """Grid pixels of non-maximum suppression around a peak."""
    center_radius: float = 0.25
    """Template sides that are searched around `SearchRange.center`."""
    energy_floor: float = 0.1
    """Fraction of the mean edge energy that is added to a window's, so blank areas score low."""


@dataclass(frozen=True)
class RefinementConfig:
    """Local refinement of one transform by block matching."""

    cells_per_side: int = 9
    search_radius: int = 4
    """Grid pixels by which a cell is shifted in each direction."""
    subpixel_steps: int = 6
    """Correlation samples per grid pixel."""
    lattice_strides: tuple[float, ...] = (1, 1 / 3)
    """Grid pixels between the updates that are tried, coarse to fine."""
    lattice_radius: int = 2
    """Strides tried in each direction, per parameter."""
    bootstrap_sample_count: int = 64
    bootstrap_stride: float = 0.9
    """Grid pixels between the updates from which a bootstrap sample chooses."""
    bootstrap_radius: int = 3
    """Bootstrap strides tried in each direction, per parameter."""
    main_lobe_divisor: int = 20
    """The grid side over this is the radius of the correlation's main lobe."""


@dataclass(frozen=True)
class CandidateConfig:
    """Screening and ranking of candidate transforms."""

    coarse_grid_side: int = 144
    fine_grid_side: int = 216
    finest_grid_side: int = 288
    max_oversampling: float = 1.6
    """Grid pixels per pixel of the image with the lower resolution."""
    min_distinct_distance: float = 0.03
    """Sides. Transforms that are closer count as one."""
    screened_count: int = 10
    """Candidates that get one refinement step."""
    ranked_count: int = 3
    """Screened candidates that are refined to convergence."""
    min_runner_up_z_score: float = 5.3
    """Below this z-score after screening, refinement never makes a runner-up the best match."""
    min_runner_up_ratio: float = 0.6
    """The same limit as a fraction of the first candidate's z-score."""
    max_iterations: int = 3
    convergence_step: float = 1.5
    """Grid pixels. Refinement stops after a smaller step."""
    template_swap_ratio: float = 1 / 0.9
    """From this ratio of the infrared to the visible FOV, the visible image is the template."""


@dataclass(frozen=True)
class SelectionConfig:
    """Acceptance of the best candidate."""

    min_z_score: float = 9.0
    """The best match of a full search on an unrelated pair reaches about 8."""
    max_second_best_ratio: float = 0.82
    """Fraction of the best match's score above which another peak makes it ambiguous."""
    max_corner_uncertainty: float = 0.011
    """Sides. The bootstrap standard deviation of the corners."""
    merge_distance: float = 0.1
    """Sides. One displacement field can explain matches that are this close."""
    min_merge_gain: float = 1.6
    """Factor by which that field must raise the z-score to merge them."""
    stretch_range: SearchRange = SearchRange((0.4, 1.08), (-2, 2), 64, (0.8, 0.89, 1.12, 1.25))
    skip_stretch_z_score: float = 20.0
    """More than one strip of a stretched image can score, so `stretch_range` is not searched."""
    min_stretched_z_score: float = 10.0
    min_stretch_gain: float = 1.2
    """Factor by which a stretched match must outscore the unstretched one."""


@dataclass(frozen=True)
class SearchConfig:
    """The order and extent of the search, without and with a prior from camera tags."""

    min_image_length: int = 24
    """Pixels of the shorter edge."""
    max_aspect_ratio: int = 8
    primary_range: SearchRange = SearchRange((0.4, 1.08), (-4, -2, 0, 2, 4), 100)
    """Contains most rigs, so it comes first and has the finest grid."""
    narrow_range: SearchRange = SearchRange((0.2, 0.4), (-3, 0, 3), 64)
    rotated_range: SearchRange = SearchRange((0.4, 1.08), (-12, -9, -6, 6, 9, 12), 64)
    wide_range: SearchRange = SearchRange((0.25, 0.93), (-3, 0, 3), 64, is_visible_template=True)
    early_exit_z_score: float = 12.0
    """From this z-score, no further range is searched."""
    min_confirming_z_score: float = 4.0
    """For one pair to confirm a rig that was estimated from several."""

    prior_fov_ratios: tuple[float, float] = (0.1, 2)
    """The neighborhood of a prior is searched only between these FOV ratios."""
    prior_scale_tolerance: float = 1.07
    """Factor on the prior's scale that is searched in both directions."""
    prior_rotation_offsets: tuple[float, ...] = (-2, 0, 2)
    """Degrees added to the prior's rotation."""
    prior_distance: float = 0.06
    """Sides. A match this close to the prior needs only `min_z_score_at_prior`."""
    min_z_score_at_prior: float = 5.0
    min_z_score_near_prior: float = 7.0
    """For the rest of the neighborhood. Fewer transforms are tried, so the limits are lower."""
    min_override_gain: float = 1.2
    """Factor by which a match elsewhere must outscore the one near the prior."""
    tag_override_distance: float = 0.15
    """Sides. A farther result is reported as overriding the tags. Parallax comes close to it."""
    valid_tag_ratios: tuple[float, float] = (0.2, 20)
    """A FLIR Real2IR tag outside this interval is blank or corrupt."""


@dataclass(frozen=True)
class DisplacementPass:
    """One resolution of the displacement fit."""

    grid_side: int
    search_radius: int
    """Grid pixels by which a cell is shifted in each direction."""
    window_sigmas: tuple[float, ...]
    """Grid pixels. Per iteration, the Gaussian window around a cell's predicted shift."""


@dataclass(frozen=True)
class DisplacementConfig:
    """Gaussian process regression of the displacement field."""

    passes: tuple[DisplacementPass, ...] = (
        DisplacementPass(144, 5, (3, 2, 1.5, 1)),
        DisplacementPass(288, 4, (2, 1.5, 1)),
    )
    cells_per_side: int = 14
    subpixel_steps: int = 2
    """Correlation samples per grid pixel."""
    log_odds_scale: float = 4.0
    """Log-odds per standard deviation of the cells' correlation."""
    min_shift_variance: float = 0.3
    """Squared grid pixels. The error of even a sharply peaked cell."""
    distortion_sigma: float = 0.06
    """Prior standard deviation of the radial distortion coefficient."""
    parallax_sigma: float = 0.009
    """Sides. Prior standard deviation of the scene's displacement."""
    length_scale: float = 0.25
    """Sides. The length scale of the squared exponential kernel."""
    modes_per_axis: int = 7
    """Kernel eigenvectors kept. The others have almost no variance."""
    min_gain_ratio: float = 1.08
    min_gain_offset: float = 35.0
    """A field is kept if the squared z-score reaches ratio * previous + offset. A fit to a planar
    or an unrelated pair gains less."""
    max_sagitta: float = 0.015
    """The most that a straight edge across a quarter of the image may curve, per unit length."""


@dataclass(frozen=True)
class ThumbnailCheckConfig:
    """The fast check of a pair of equal sizes."""

    grid_side: int = 72
    min_z_score: float = 4.0
    zoom_factor: float = 1.07
    """The pair must match better than with the infrared image zoomed in or out by this factor."""
    noise_ratio: float = 1.2
    """RMS difference of adjacent rows over RMS value, from which a thumbnail counts as blank.
    White noise gives the square root of 2."""


@dataclass(frozen=True)
class ValidationConfig:
    """The full check of an existing rig."""

    tolerance: float = 0.025
    """Sides. Public data sets that count as registered are off by less than both tolerances."""
    tolerance_pixels: int = 20
    """Infrared pixels."""
    search_ranges: tuple[SearchRange, ...] = (
        SearchRange((0.4, 1.08), (-2, 2), 56),
        SearchRange((0.5, 0.93), (-2, 2), 56, is_visible_template=True),
    )
    min_confirming_z_score: float = 5.0
    min_peak_prominence: float = 4.0
    """Drop in z-score, one tolerance away, that shows that the rig is on a peak of its own."""
    min_replacement_gain: float = 2.0
    """Factor by which a replacement must outscore the rig."""
    decisive_z_score: float = 14.0
    """From this z-score, a replacement may also differ in scale, and have uncertain corners."""


@dataclass(frozen=True)
class TrackingConfig:
    """Revalidation of a stream's rig."""

    smoothing_weight: float = 0.5
    """Weight of the newest field in the exponential moving average."""
    deadband: float = 0.0015
    """Sides. A smaller mean change of the field is ignored."""
    max_slew_rate: float = 0.001
    """Sides per frame, for any point."""
    max_backoff_periods: int = 8


@dataclass(frozen=True)
class MultiPairConfig:
    """Rigs from a directory of pairs."""

    max_joint_pairs: int = 12
    """Pairs that are searched together."""
    max_consensus_attempts: int = 24
    """Pairs that are registered separately to find a consensus."""
    max_consensus_rigs: int = 7
    """Successful attempts after which the consensus is computed."""


@dataclass(frozen=True)
class PointFitConfig:
    """Fitting a rig to point correspondences."""

    max_point_count: int = 1000
    min_affine_points: int = 4
    min_homography_points: int = 6
    """Each model needs redundant points, or it would also fit a mistake."""
    min_spread: float = 0.04
    """Sides. The points' standard deviation; two points must be 8% of the side apart."""
    tolerance: float = 0.008
    """Sides. The accuracy of a click. The largest of the three tolerances applies."""
    tolerance_infrared_pixels: float = 1.5
    tolerance_visible_pixels: float = 2.0


@dataclass(frozen=True)
class BlackBorderConfig:
    """Detection of the black border around an embedded visible image."""

    max_black_intensity: int = 12
    """JPEG ringing in the border stays below this."""
    min_bright_perimeter_fraction: float = 0.9
    """Of the content's outermost pixels. A night scene fades to black instead."""
    max_bright_border_fraction: float = 0.01


@dataclass(frozen=True)
class WarpConfig:
    """Resampling onto the visible grid."""

    feather_fraction: float = 0.05
    """Fraction of the infrared image's shorter edge over which its coverage fades out."""
    max_antialiased_scale: float = 0.7
    """Visible pixels per infrared pixel, below which the image is blurred first."""
    antialias_sigma: float = 0.4
    """Visible pixels of that blur."""


@dataclass(frozen=True)
class OverlayConfig:
    """The edge overlay for checking a rig."""

    max_drawing_length: int = 1280
    """Pixels. Lines are drawn at this size, so they remain visible when the image fits a screen."""
    line_threshold: int = 100
    """Intensity above which an enlarged line is drawn."""
    min_coverage: float = 0.05
    edge_quantile: float = 0.9
    """The quantile of the gradient magnitude that is scaled to the upper Canny threshold."""
    min_edge_gradient: float = 2
    """The lower limit of that quantile, as a Sobel response."""
    canny_thresholds: tuple[int, int] = (120, 200)
    target_mean: float = 0.45
    """Fraction of white to which a gamma of at least `min_gamma` raises a dark image."""
    min_gamma: float = 0.4


@dataclass(frozen=True)
class RegistrationConfig:
    """The configs of all algorithms in this package."""

    preprocessing: PreprocessingConfig = PreprocessingConfig()
    edge_field: EdgeFieldConfig = EdgeFieldConfig()
    coarse_search: CoarseSearchConfig = CoarseSearchConfig()
    refinement: RefinementConfig = RefinementConfig()
    candidates: CandidateConfig = CandidateConfig()
    selection: SelectionConfig = SelectionConfig()
    search: SearchConfig = SearchConfig()
    displacement: DisplacementConfig = DisplacementConfig()
    thumbnail_check: ThumbnailCheckConfig = ThumbnailCheckConfig()
    validation: ValidationConfig = ValidationConfig()
    tracking: TrackingConfig = TrackingConfig()
    multi_pair: MultiPairConfig = MultiPairConfig()
    point_fit: PointFitConfig = PointFitConfig()
    black_border: BlackBorderConfig = BlackBorderConfig()
    warp: WarpConfig = WarpConfig()
    overlay: OverlayConfig = OverlayConfig()
    min_reported_stretch: float = 0.02
    """Deviation of `Rig.stretch` from 1 above which an `Alignment` says "stretched"."""


DEFAULT_CONFIG = RegistrationConfig()
