"""Evaluate fusion results by the average precision of an object detector."""

from daaf.evaluation.detection.boxes import Box, draw_boxes
from daaf.evaluation.detection.detector import Detector
from daaf.evaluation.detection.runner import Detections, detect_folders

__all__ = ["Box", "Detections", "Detector", "detect_folders", "draw_boxes"]
