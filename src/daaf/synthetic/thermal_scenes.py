"""Noise-free thermal scenes for super-resolution: a dead leaves model with shaded, nested shapes.

A network learns how edges look from these, so they have what flat, sharp-edged shapes lack: edges
softened by heat conduction, shading toward an outline, fractal foliage, and objects with parts.
"""

import cv2
import numpy as np
from numpy.random import Generator

from daaf.synthetic.dead_leaves.layout import sample_log_uniform

SCENE_SIZE = 640
_SUBPIXEL_BITS = 4
_MIN_SHAPE_SIZE = 5  # Pixels.
_TEXTURE_COUNT = 4

type Outlines = list[np.ndarray]  # Polygons, each with its vertices as complex numbers x + iy.


def generate_thermal_scene(seed: int) -> np.ndarray:
    """Return a float32 (SCENE_SIZE, SCENE_SIZE) image with mean 0 and standard deviation 1."""
    rng = np.random.default_rng(seed)
    renderer = _SceneRenderer(rng)
    shape_count = round(sample_log_uniform(rng, 90, 480))
    sizes = 10 * 50 ** (rng.random(shape_count) ** rng.uniform(1, 1.8))
    for size in sorted(sizes * rng.lognormal(0, 0.2, shape_count), reverse=True):
        renderer.draw_object(size)
    image = renderer.image + rng.uniform(0, 0.6) * _generate_fractal_noise(rng, 1, min_scale=128)
    return (image - image.mean()) / image.std()


def _generate_fractal_noise(rng: Generator, exponent: float, min_scale: int = 2) -> np.ndarray:
    """Sum octaves of value noise with amplitude `scale**exponent`, normalized to unit variance."""
    noise: np.ndarray = np.zeros((1, 1), np.float32)
    for scale in (128, 64, 32, 16, 8, 4, 2):
        if scale >= min_scale:
            side = SCENE_SIZE // scale
            noise = cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC)
            octave = rng.standard_normal((side, side), np.float32)
            noise = noise + min(scale, 32) ** exponent * octave
    size = SCENE_SIZE, SCENE_SIZE
    return cv2.resize(noise / noise.std(), size, interpolation=cv2.INTER_CUBIC)


def _generate_texture(rng: Generator) -> np.ndarray:
    """Return fractal noise that may be stretched like a road, patchy, or heavy-tailed."""
    texture = _generate_fractal_noise(rng, rng.uniform(-0.1, 0.8))
    if rng.random() < 0.4:
        rows = texture[:, : round(SCENE_SIZE / rng.uniform(2, 8))]
        texture = cv2.resize(rows, texture.shape, interpolation=cv2.INTER_CUBIC)
        if rng.random() < 0.3:
            texture = cv2.transpose(texture)
    match rng.integers(3):
        case 0:
            return np.tanh(texture * rng.uniform(1, 5) + rng.normal(0, 1.5))
        case 1:
            return 0.6 * texture * np.abs(texture)
    return texture


def _build_rectangle(width: float, height: float) -> np.ndarray:
    return np.array([-1, 1, 1, -1]) * width / 2 + 1j * np.array([-1, -1, 1, 1]) * height / 2


class _SceneRenderer:
    """Paints objects on `image`, each occluding the earlier ones. Statistics vary by scene."""

    def __init__(self, rng: Generator) -> None:
        self._rng = rng
        self._textures = [_generate_texture(rng) for _ in range(_TEXTURE_COUNT)]
        self._roughness = _generate_fractal_noise(rng, rng.uniform(0.1, 0.7))
        self._texture_amplitude = sample_log_uniform(rng, 0.05, 0.5)
        self._soft_edge_probability = rng.uniform(0.15, 0.6)
        self._hot_probability = rng.uniform(0, 0.12)
        self._roll = rng.normal(0, 0.03)
        self._vanishing_point = complex(*rng.uniform(0, SCENE_SIZE, 2))
        self._shape_probabilities = rng.dirichlet([4, 3.5, 1.5, 1.5, 1.2, 1.5])
        self.image = self._texture_amplitude * self._textures[0]

    def draw_object(self, size: float, center: complex | None = None, depth: int = 0) -> None:
        """Paint one shape of about `size` pixels, then its parts, which have a greater `depth`."""
        rng = self._rng
        if center is None:
            center = complex(*rng.uniform(0, SCENE_SIZE, 2))
        builders = (
            self._build_box,
            self._build_blob,
            self._build_limbs,
            self._build_lines,
            self._build_grid,
            self._build_foliage,
        )
        build_outlines = builders[rng.choice(len(builders), p=self._shape_probabilities)]
        transform = self._sample_direction(center)
        shear = rng.normal(0, 0.35) * (rng.random() < 0.35)
        taper = rng.normal(0, 0.25 / size) * (rng.random() < 0.5)
        outlines = [
            center + transform * (z + shear * z.imag) / np.maximum(1 + taper * z.real, 0.4)
            for z in build_outlines(size)
        ]
        is_foliage = build_outlines == self._build_foliage
        self._draw_outlines(outlines, size, is_foliage)
        if depth < 2 and not is_foliage and rng.random() < 0.3:
            for _ in range(rng.integers(1, 5)):
                part_size = size * rng.uniform(0.15, 0.7)
                offset = transform * size * complex(rng.normal(0, 0.25), rng.normal(0, 0.12))
                if part_size > _MIN_SHAPE_SIZE:
                    self.draw_object(part_size, center + offset, depth + 1)

    def _sample_direction(self, center: complex) -> complex:
        """Return a unit vector: horizontal, vertical, toward the vanishing point, or arbitrary."""
        rng = self._rng
        jitter = self._roll + rng.normal(0, 0.04) * rng.integers(2)
        angles = 0, np.pi / 2, np.angle(center - self._vanishing_point), rng.uniform(0, 2 * np.pi)
        return np.exp(1j * (angles[rng.integers(len(angles))] + jitter))

    def _build_box(self, size: float) -> Outlines:
        """A rectangle, or a superellipse with rounded corners; sometimes only its frame."""
        rng = self._rng
        height = max(size * sample_log_uniform(rng, 0.04, 1), 1.5)
        outline = _build_rectangle(size, height)
        if rng.random() < 0.4:
            circle, power = np.exp(2j * np.pi * np.arange(48) / 48), rng.uniform(0.2, 1)
            x, y = (np.sign(part) * np.abs(part) ** power for part in (circle.real, circle.imag))
            outline = (size * x + 1j * height * y) / 2
        if rng.random() < 0.2:
            inner = outline[::-1] * rng.uniform(0.65, 0.95)
            return [np.concatenate([outline, outline[:1], inner[-1:], inner])]
        return [outline]

    def _build_blob(self, size: float) -> Outlines:
        """An ellipse whose radius is modulated by random harmonics, or an inscribed polygon."""
        rng = self._rng
        vertex_count = rng.integers(3, 9) if rng.random() < 0.25 else 96
        angles, harmonics = np.linspace(0, 2 * np.pi, vertex_count, False), np.arange(2, 20)
        amplitudes = rng.normal(0, rng.uniform(0, 0.5), len(harmonics)) / harmonics**1.3
        phases = np.outer(angles, harmonics) + rng.uniform(0, 2 * np.pi, len(harmonics))
        outline = size / 2 * np.exp(np.cos(phases) @ amplitudes + 1j * angles)
        return [outline.real + 1j * outline.imag * rng.uniform(0.2, 1)]

    def _build_stroke(self, length: float, width: float, curvature: float) -> np.ndarray:
        """A curved band from the origin along x, whose width varies."""
        rng, segment_count = self._rng, 16
        turns = rng.normal(0, curvature, segment_count) + rng.normal(0, curvature / 2)
        tangents = np.exp(1j * turns.cumsum())
        path = tangents.cumsum() * length / segment_count
        widths = width * np.exp(rng.normal(0, curvature, segment_count).cumsum())
        normals = 0.5j * tangents * widths
        return np.concatenate([path + normals, (path - normals)[::-1]])

    def _build_limbs(self, size: float) -> Outlines:
        """Thick strokes that join, like people, animals and pipes."""
        rng = self._rng
        return [
            self._build_stroke(size * rng.uniform(0.3, 0.7), size * rng.uniform(0.04, 0.2), 0.1)
            * np.exp(1j * (rng.normal(0, 0.4) + np.pi * rng.integers(2)))
            + size * complex(*rng.normal(0, 0.06, 2))
            for _ in range(rng.integers(1, 6))
        ]

    def _build_lines(self, size: float) -> Outlines:
        """Thin strokes: nearly parallel like wires and curbs, or divergent like branches."""
        rng = self._rng
        curvature, spread = (0.15, 0.6) if rng.random() < 0.35 else (rng.uniform(0, 0.015), 0.03)
        width = sample_log_uniform(rng, 0.6, 5)
        return [
            self._build_stroke(size * rng.uniform(1, 2.5), width, curvature)
            * np.exp(1j * rng.normal(0, spread))
            + size * complex(-1, rng.normal(0, 0.1))
            for _ in range(rng.integers(1, 5))
        ]

    def _build_grid(self, size: float) -> Outlines:
        """Rows and columns of rectangles, like windows, tiles and fences."""
        rng = self._rng
        column_count, row_count = rng.integers(2, 12), rng.choice([1, 1, 2, 3, 6])
        pitch_x = max(size / column_count, 5)
        pitch_y = max(size * rng.uniform(0.2, 1) / row_count, 5)
        cell = _build_rectangle(pitch_x * rng.uniform(0.15, 0.9), pitch_y * rng.uniform(0.4, 0.9))
        return [
            cell + complex((column - column_count / 2) * pitch_x, (row - row_count / 2) * pitch_y)
            for row, column in np.ndindex(row_count, column_count)
        ]

    def _build_foliage(self, size: float) -> Outlines:
        """A blob, whose outline `_draw_outlines` makes fractal."""
        return self._build_blob(size)

    def _draw_outlines(self, outlines: Outlines, size: float, is_foliage: bool) -> None:
        rng = self._rng
        is_soft = rng.random() < self._soft_edge_probability
        edge_sigma = sample_log_uniform(rng, 0.6, 2 + size / 30) if is_soft else 0
        fringe_width = size * rng.uniform(0.04, 0.25) * is_foliage
        margin = 2 + 2.5 * edge_sigma + fringe_width
        vertices = np.concatenate(outlines)
        left, top, right, bottom = (
            int(min(max(bound, 0), SCENE_SIZE))
            for bound in (
                vertices.real.min() - margin,
                vertices.imag.min() - margin,
                vertices.real.max() + margin,
                vertices.imag.max() + margin,
            )
        )
        if min(right - left, bottom - top) < 2:
            return
        region = self.image[top:bottom, left:right]
        alpha = _rasterize_outlines([z - complex(left, top) for z in outlines], region.shape)
        if is_foliage:
            density = _blur_approximately(alpha, fringe_width / 2.5)
            roughness = self._crop_randomly(self._roughness, region.shape)
            field = density * (1 + rng.uniform(0.15, 0.5) * roughness) - 0.5
            alpha = (field * rng.uniform(2, 12)).clip(0, 1)
        if is_soft:
            alpha = _blur_approximately(alpha, edge_sigma)
        region += alpha * (self._sample_surface(region, alpha, size) - region)

    def _sample_surface(self, background: np.ndarray, alpha: np.ndarray, size: float) -> np.ndarray:
        """Return a shape's intensities: an offset, a linear ramp, a texture and rim shading."""
        rng, (height, width) = self._rng, background.shape
        contrast = rng.laplace(0, 0.6)
        if size < 200 and rng.random() < self._hot_probability:
            contrast = rng.uniform(1.5, 5)
        if rng.random() < 0.25:  # A shadow or a reflection, through which the background shows.
            surface = background + 0.7 * contrast
        else:
            texture = self._crop_randomly(self._textures[rng.integers(_TEXTURE_COUNT)], alpha.shape)
            amplitude = self._texture_amplitude * rng.lognormal(-0.4, 0.9) * (1 + abs(contrast) / 2)
            surface = amplitude * texture + (0.7 * background[height // 2, width // 2] + contrast)
        slope_x, slope_y = rng.normal(0, 0.1 + 0.2 * abs(contrast), 2).tolist()
        surface += slope_x * np.linspace(-1, 1, width, dtype=np.float32)
        surface += slope_y * np.linspace(-1, 1, height, dtype=np.float32)[:, None]
        if rng.random() < 0.35:  # Emissivity falls toward the outline of a curved surface.
            interior = _blur_approximately(alpha, sample_log_uniform(rng, 1.5, 3 + size / 15))
            surface += contrast * rng.normal(0.4, 0.6) * (interior - 1)
        return surface

    def _crop_randomly(self, image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        top, left = (self._rng.integers(SCENE_SIZE - side + 1) for side in shape)
        return image[top : top + shape[0], left : left + shape[1]]


def _rasterize_outlines(outlines: Outlines, shape: tuple[int, ...]) -> np.ndarray:
    """Return the float32 coverage of the union of `outlines`, antialiased by 2x supersampling."""
    mask = np.zeros((2 * shape[0], 2 * shape[1]), np.uint8)
    for outline in outlines:
        vertices = outline.astype(np.complex128).view(np.float64).reshape(-1, 2)
        fixed_point = (vertices * 2 ** (_SUBPIXEL_BITS + 1)).astype(np.int32)
        cv2.fillPoly(mask, [fixed_point], 255, cv2.LINE_AA, _SUBPIXEL_BITS)
    return cv2.resize(mask, shape[::-1], interpolation=cv2.INTER_AREA) * np.float32(1 / 255)


def _blur_approximately(image: np.ndarray, sigma: float) -> np.ndarray:
    """Apply a Gaussian blur; for a large `sigma`, two box filters of the same variance."""
    if sigma < 3:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    side = round(sigma * 6**0.5) | 1
    return cv2.blur(cv2.blur(image, (side, side)), (side, side))
