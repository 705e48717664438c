// The preview image, with its toolbar, zoom, comparison divider and the reading under the pointer.
import { coalesceCalls, fetchJson } from "./api.js";
import { $, setSource, setText, trackDrag } from "./dom.js";
import * as selectors from "./selectors.js";
import { setField } from "./settings.js";
import { panView, setView, zoomView } from "./state.js";
import { dispatch, getState, subscribe } from "./store.js";

const ZOOM_STEP = 1.5;
const WHEEL_PIXELS_PER_STEP = 200;
const MIDDLE_BUTTON = 1;
const frame = $("#frame");
const readingLabel = $("#reading");
let lastPointerEvent = null;
let readingKey = null; // The key of the preview that the reading belongs to.

function renderToolbar(state) {
  const shot = selectors.getShot(state);
  const tab = selectors.getTab(state);
  $("#tabs [value=alignment]").disabled = selectors.isThermalOnly(shot);
  $(`#tabs [value=${tab}]`).checked = true;
  $("#compare-label").hidden = tab === "alignment" || selectors.isThermalOnly(shot);
  $("#compare").value = selectors.getComparison(state);
  $("#measure").hidden = !shot.infrared || selectors.isMeasuring(state);
  $("#pan").ariaPressed = state.view.isPanning;
  $("#zoom-out").disabled = $("#zoom-fit").disabled = state.view.zoom === 1;
}

function renderImage(state, preview) {
  const { zoom, center } = state.view;
  const [width, height] = preview.size;
  const properties = {
    "aspect-ratio": width / height, zoom, "center-x": center[0], "center-y": center[1],
    "source-width": `${(100 * preview.window[2]) / width}%`, // This excludes a thermogram's colorbar.
  };
  for (const [name, value] of Object.entries(properties)) $("#stage").style.setProperty(`--${name}`, value);
  setSource($("#preview-image"), preview.image);
  setSource($("#source-image"), preview.sourceImage);
  $("#preview-image").alt = preview.corners ? "The thermal image's edges on the visible image" : "The result";
  $("#comparison").hidden = !preview.sourceImage;
  setText($("#source-label"), preview.mode === "visible" ? "Visible" : "Thermal");
  frame.dataset.mode = selectors.getPointerMode(state);
  frame.classList.toggle("zoomed", zoom > 1);
}

function renderViewer(state) {
  const preview = selectors.getPreview(state);
  const status = selectors.getPreviewStatus(state);
  const isLoading = state.uploadCount > 0 || status === "pending";
  $("#viewer").ariaBusy = isLoading || selectors.getMeasurementStatus(state) === "pending";
  $("#viewer").classList.toggle("loading", isLoading);
  $("#viewer").classList.toggle("outdated", status === "failed");
  setText($("#busy-indicator"), state.uploadCount > 1 ? `Reading ${state.uploadCount} files…` : "Working…");
  renderToolbar(state);
  frame.hidden = !preview;
  if (preview) renderImage(state, preview);
  const previousKey = readingKey;
  readingKey = status === "ready" ? preview?.key : null;
  if (readingKey !== previousKey) updateReading();
}

// Converts a pointer event's position to [x, y] in fractions of the preview's size.
function toImageFractions({ clientX, clientY }) {
  const { left, top, width, height } = frame.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height];
}

// Converts it to pixels of the sensor on a thermogram, and otherwise of the full-size visible image.
export function toSourcePixel(event, { size, window, sensorSize, downsampleFactor }) {
  return toImageFractions(event).map((fraction, axis) => {
    const scale = sensorSize ? sensorSize[axis] / window[axis + 2] : downsampleFactor;
    return (window[axis] + fraction * size[axis]) * scale;
  });
}

const updateReading = coalesceCalls(async () => {
  const preview = selectors.getPreview(getState());
  let text = "";
  if (preview && lastPointerEvent && !preview.corners && selectors.getPreviewStatus(getState()) === "ready") {
    const [x, y] = toSourcePixel(lastPointerEvent, preview).map(Math.floor);
    if (x >= 0 && y >= 0) text = await fetchJson(`/reading/${x}/${y}`, new URLSearchParams(preview.body)).catch(() => "");
  }
  readingLabel.textContent = text;
  readingLabel.hidden = !(text && lastPointerEvent);
});

function moveReading(event) {
  lastPointerEvent = event.type === "pointerleave" || event.target.closest("#divider, .region") ? null : event;
  if (lastPointerEvent) {
    const [bounds, stageBounds] = [frame, $("#stage")].map((element) => element.getBoundingClientRect());
    // The label is offset from the pointer, and flips sides at the right and top edges.
    const offsetX = event.clientX > stageBounds.right - 110 ? "calc(-100% - 12px)" : "12px";
    const offsetY = event.clientY < stageBounds.top + 44 ? "18px" : "-38px";
    const [left, top] = [`${event.clientX - bounds.left}px`, `${event.clientY - bounds.top}px`];
    Object.assign(readingLabel.style, { left, top, translate: `${offsetX} ${offsetY}` });
  }
  updateReading();
}

function startPanning(event) {
  const isPanning = event.button === MIDDLE_BUTTON || (!event.button && selectors.getPointerMode(getState()) === "pan");
  if (!isPanning || event.target.id === "divider" || getState().view.zoom === 1) return;
  event.preventDefault();
  const anchor = toImageFractions(event);
  trackDrag(event, (moveEvent) => {
    const point = toImageFractions(moveEvent);
    dispatch(panView, getState().view.center.map((fraction, axis) => fraction + anchor[axis] - point[axis]));
  });
}

frame.addEventListener("pointermove", moveReading);
frame.addEventListener("pointerdown", moveReading);
frame.addEventListener("pointerdown", startPanning);
frame.addEventListener("pointerleave", (event) => {
  // Lifting a finger fires pointerleave, and its reading should remain.
  if (event.pointerType !== "touch") moveReading(event);
});
frame.addEventListener("wheel", (event) => {
  event.preventDefault();
  dispatch(zoomView, ZOOM_STEP ** (-event.deltaY / WHEEL_PIXELS_PER_STEP), toImageFractions(event));
}, { passive: false });
$("#divider").oninput = ({ target }) => $("#comparison").style.setProperty("--divider-position", `${target.value}%`);
$("#tabs").onchange = ({ target }) => dispatch(setView, { tab: target.value });
$("#compare").onchange = ({ target }) => dispatch(setView, { comparison: target.value });
$("#measure").onclick = () => dispatch((state) => setField(setView(state, { tab: "result", isPanning: false }), "style", "thermogram"));
$("#pan").onclick = () => dispatch(setView, { isPanning: !getState().view.isPanning });
$("#zoom-in").onclick = () => dispatch(zoomView, ZOOM_STEP);
$("#zoom-out").onclick = () => dispatch(zoomView, 1 / ZOOM_STEP);
$("#zoom-fit").onclick = () => dispatch(zoomView, 0);
subscribe(renderViewer);
