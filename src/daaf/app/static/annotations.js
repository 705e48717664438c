// Transitions that edit the current shot's regions and note. Coordinates are sensor pixels.
import { getAnnotation, getShot } from "./selectors.js";

const LABEL_PREFIXES = { spot: "Sp", box: "Bx" };

export const clamp = (value, minimum, maximum) => Math.min(Math.max(value, minimum), maximum);

function updateAnnotation(state, changes) {
  const annotation = { ...getAnnotation(state), ...changes };
  return { ...state, annotations: { ...state.annotations, [getShot(state).infrared.key]: annotation } };
}

function updateRegion(state, id, getChanges) {
  const regions = getAnnotation(state).regions.map((region) => (region.id === id ? { ...region, ...getChanges(region) } : region));
  return updateAnnotation(state, { regions });
}

// This includes the regions that the camera saved, because an equal label would replace one.
const listLabels = (state) => [...getShot(state).infrared.savedLabels, ...getAnnotation(state).regions.map(({ label }) => label)];

// Returns the rectangle that includes both corner pixels, clipped to the sensor.
function computeBounds(state, ...corners) {
  const [[x, right], [y, bottom]] = getShot(state).infrared.thermalSize.map(
    (length, axis) => corners.map((corner) => clamp(corner[axis], 0, length - 1)).sort((a, b) => a - b),
  );
  return { x, y, width: right - x + 1, height: bottom - y + 1 };
}

export function addRegion(state, kind, corner, oppositeCorner = corner) {
  let number = 1;
  while (listLabels(state).includes(LABEL_PREFIXES[kind] + number)) number += 1;
  const id = state.nextRegionId;
  const region = { id, kind, label: LABEL_PREFIXES[kind] + number, ...computeBounds(state, corner, oppositeCorner) };
  return updateAnnotation({ ...state, nextRegionId: id + 1, selectedRegionId: id }, { regions: [...getAnnotation(state).regions, region] });
}

export function moveRegion(state, id, [x, y]) {
  const [width, height] = getShot(state).infrared.thermalSize;
  return updateRegion(state, id, (region) => ({ x: clamp(x, 0, width - region.width), y: clamp(y, 0, height - region.height) }));
}

export const resizeRegion = (state, id, ...corners) => updateRegion(state, id, () => computeBounds(state, ...corners));

export function renameRegion(state, id, text) {
  const label = text.trim().replaceAll(/\s+/g, " ");
  const currentLabel = getAnnotation(state).regions.find((region) => region.id === id)?.label;
  if (!label || label === currentLabel) return state;
  if (listLabels(state).includes(label)) return { ...state, notice: { text: `Another region is already named “${label}”.`, isError: true } };
  return updateRegion({ ...state, notice: null }, id, () => ({ label }));
}

export const deleteRegion = (state, id) => updateAnnotation(state, { regions: getAnnotation(state).regions.filter((region) => region.id !== id) });
export const selectRegion = (state, selectedRegionId) => ({ ...state, selectedRegionId });
export const setNote = (state, note) => updateAnnotation(state, { note });
