"""The label map of a dead leaves scene: the topmost shape at each pixel."""

import cv2
import numpy as np
from numpy.random import Generator

HEIGHT, WIDTH = 384, 512
_SUPERSAMPLING = 2  # Antialiases the edges of shapes.


def sample_log_uniform(rng: Generator, minimum: float, maximum: float) -> float:
    return float(minimum * (maximum / minimum) ** rng.random())


def generate_value_noise(rng: Generator, scale_x: float, scale_y: float) -> np.ndarray:
    """Return (HEIGHT, WIDTH) noise of about unit variance; the scales are in pixels."""
    scale_x, scale_y = max(scale_x, 1), max(scale_y, 1)
    coarse = rng.standard_normal((int(HEIGHT / scale_y) + 3, int(WIDTH / scale_x) + 3), np.float32)
    noise = cv2.resize(coarse, None, fx=scale_x, fy=scale_y, interpolation=cv2.INTER_CUBIC)
    return noise[:HEIGHT, :WIDTH]


class Layout:
    """Random shapes, drawn from the largest to the smallest, each occluding the earlier ones.

    Attributes:
        shape_count: The number of labels, 40 to 900.
    """

    SKY_LABEL = 1
    BACKGROUND_COUNT = 10  # The first labels are shapes about as large as the scene.

    def __init__(self, rng: Generator) -> None:
        self._rng, self._roll_degrees = rng, rng.normal(0, 1.5)
        height, width = _SUPERSAMPLING * HEIGHT, _SUPERSAMPLING * WIDTH
        self._labels = np.zeros((height, width), np.int32)
        self.shape_count = round(sample_log_uniform(rng, 40, 900))
        max_size, horizon_y = rng.uniform(100, 500), rng.uniform(0.1, 0.6) * height
        sizes = np.sort(3 * (max_size / 3) ** (rng.random(self.shape_count) ** 1.3))[::-1]
        sizes[: self.BACKGROUND_COUNT] = rng.uniform(250, 600, self.BACKGROUND_COUNT)
        draw_functions = [self._draw_box, self._draw_blob, self._draw_polylines, self._draw_grating]
        probabilities = rng.dirichlet([5, 4, 1, 0.7])
        for label in range(self.SKY_LABEL + 1, self.shape_count):
            if label == self.BACKGROUND_COUNT and rng.random() < 0.4:
                right_y = horizon_y + np.tan(np.radians(self._roll_degrees)) * width
                sky = np.array([[0, 0], [width, 0], [width, right_y], [0, horizon_y]])
                self._fill_polygon(sky, self.SKY_LABEL)
            center = rng.uniform(0, 1, 2) * (width, height)
            draw_shape = draw_functions[rng.choice(len(draw_functions), p=probabilities)]
            draw_shape(center, sizes[label], label)

    def rasterize_values(self, values: np.ndarray) -> np.ndarray:
        """Map per-shape `values` (shape_count[, C]) to a float32 image (HEIGHT, WIDTH[, C])."""
        supersampled = np.take(values.astype(np.float32), self._labels, axis=0)
        return cv2.resize(supersampled, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)

    def _fill_polygon(self, vertices: np.typing.ArrayLike, label: int) -> None:
        cv2.fillPoly(self._labels, [np.asarray(vertices).astype(np.int32)], label)

    def _sample_angle(self) -> float:
        """Return degrees. Two in three shapes are axis-aligned, like poles, walls and horizons."""
        return self._rng.choice([0, 90, self._rng.uniform(0, 180)]) + self._roll_degrees

    def _sample_axes(self, size: float) -> tuple[float, float]:
        """Return the major and the minor axis, in supersampled pixels."""
        minor_ratio = self._rng.choice([1, 0.5, 0.08]) * self._rng.uniform(0.3, 1)
        return size * self._rng.uniform(1, 3), max(1.5, size * minor_ratio)

    def _draw_box(self, center: np.ndarray, size: float, label: int) -> None:
        rectangle = center.tolist(), self._sample_axes(size), self._sample_angle()
        self._fill_polygon(cv2.boxPoints(rectangle), label)

    def _draw_blob(self, center: np.ndarray, size: float, label: int) -> None:
        """Draw an ellipse with jittered vertices."""
        axes = np.array(self._sample_axes(0.6 * size))
        angles = np.linspace(0, 2 * np.pi, self._rng.integers(8, 60), endpoint=False)
        rotation = np.exp(1j * np.radians(self._sample_angle()))
        ellipse = rotation * (axes[0] * np.cos(angles) + 1j * axes[1] * np.sin(angles))
        jitter = self._rng.normal(0, self._rng.uniform(0, 0.12) * axes.min(), (len(angles), 2))
        self._fill_polygon(np.column_stack([ellipse.real, ellipse.imag]) + jitter + center, label)

    def _draw_polylines(self, center: np.ndarray, size: float, label: int) -> None:
        """Draw thin random walks, like branches, wires and cracks."""
        for _ in range(self._rng.integers(1, 8)):
            steps = self._rng.normal(0, 1, 2) + self._rng.normal(0, 0.4, (6, 2))
            path = (center + steps.cumsum(0) * size / 6).astype(np.int32)
            cv2.polylines(self._labels, [path], False, label, int(self._rng.integers(1, 5)))

    def _draw_grating(self, center: np.ndarray, size: float, label: int) -> None:
        """Draw parallel bars, like fences, tiles and rows of windows."""
        angle, pitch = self._sample_angle(), sample_log_uniform(self._rng, 6, 60)
        step = pitch * np.array([-np.sin(np.radians(angle)), np.cos(np.radians(angle))])
        bar_size = size, pitch * self._rng.uniform(0.15, 0.6)
        for index in range(self._rng.integers(3, 14)):
            rectangle = (center + index * step).tolist(), bar_size, angle
            self._fill_polygon(cv2.boxPoints(rectangle), label)
