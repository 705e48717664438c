// Manual alignment by pointer and keyboard.
import { $, trackDrag } from "./dom.js";
import { getPointerMode, getPreview, getSettings } from "./selectors.js";
import { adjustAlignment } from "./settings.js";
import { dispatch, getState, subscribe } from "./store.js";
import { toSourcePixel } from "./viewer.js";

// For each key, the field that it changes and the step.
const KEY_BINDINGS = {
  ArrowLeft: ["right", -1], ArrowRight: ["right", 1], ArrowUp: ["down", -1], ArrowDown: ["down", 1],
  "-": ["grow", -0.5], "+": ["grow", 0.5], "=": ["grow", 0.5],
};
const SHIFT_KEY_MULTIPLIER = 10;

const getAdjustment = (name) => Number(getSettings(getState())[name]);
const computeDistance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const computeCenter = (corners) => [0, 1].map((axis) => corners.reduce((sum, corner) => sum + corner[axis] / 4, 0));

function renderHandles(state) {
  $("#handles").hidden = getPointerMode(state) !== "align";
  if ($("#handles").hidden) return;
  const { corners, size } = getPreview(state);
  [...corners, computeCenter(corners)].forEach(([x, y], index) => {
    const { style } = $("#handles").children[index];
    style.setProperty("--x", `${(100 * x) / size[0]}%`);
    style.setProperty("--y", `${(100 * y) / size[1]}%`);
  });
}

$("#frame").addEventListener("pointerdown", (event) => {
  // A touch outside the handles scrolls the page.
  const isScrolling = event.pointerType === "touch" && !event.target.matches("#handles > *");
  if (getPointerMode(getState()) !== "align" || event.button || isScrolling) return;
  const preview = getPreview(getState());
  const start = toSourcePixel(event, preview);
  const center = computeCenter(preview.corners).map((coordinate) => coordinate * preview.downsampleFactor);
  const [right, down, grow] = ["right", "down", "grow"].map(getAdjustment);
  const isResizing = "corner" in event.target.dataset;
  trackDrag(event, (moveEvent) => {
    const point = toSourcePixel(moveEvent, preview);
    const scale = computeDistance(point, center) / computeDistance(start, center);
    const translation = { right: right + point[0] - start[0], down: down + point[1] - start[1] };
    dispatch(adjustAlignment, isResizing ? { grow: (100 + grow) * scale - 100 } : translation);
  });
});

$("#move-handle").onkeydown = (event) => {
  if (!KEY_BINDINGS[event.key] || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  const [name, step] = KEY_BINDINGS[event.key];
  const multiplier = event.shiftKey && name !== "grow" ? SHIFT_KEY_MULTIPLIER : 1; // "+" needs Shift.
  dispatch(adjustAlignment, { [name]: getAdjustment(name) + step * multiplier });
};
subscribe(renderHandles);
