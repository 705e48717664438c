// Values that are derived from the state. They are never stored, so they cannot disagree with it.
import { convertTemperature } from "./temperatures.js";

const EMPTY_ANNOTATION = { regions: [], note: "" };
export const ADJUSTMENT_FIELDS = ["right", "down", "grow", "turn"];
// The conditions under which a field is shown and sent. An unlisted field always is.
const FIELDS_BY_CONDITION = {
  pair: ["style", ...ADJUSTMENT_FIELDS],
  pairWithoutRig: ["alignment"],
  fused: ["thermal", "brighten", "crop"],
  adjustableDenoising: ["denoise"],
  thermogram: ["palette", "scale", "marks", "edges"],
  isotherms: ["above", "below"],
  calibrated: ["emissivity", "reflected"],
  uncalibrated: ["input_unit"],
  temperatures: ["unit"],
  raw: ["black_hot"],
};

export const getShot = (state) => state.shots[state.shotIndex];
export const isSameSize = (a, b) => Boolean(a && b) && a[0] === b[0] && a[1] === b[1];
export const isThermalOnly = ({ infrared, visible }) => Boolean(infrared && !visible && !infrared.embeddedVisibleThumbnail);
export const getAnnotation = (state, shot = getShot(state)) => state.annotations[shot.infrared?.key] ?? EMPTY_ANNOTATION;

export function isAnnotated(state, shot = getShot(state)) {
  const { regions, note } = getAnnotation(state, shot);
  return regions.length > 0 || note.trim() !== "";
}

export function getSettings(state, shot = getShot(state)) {
  const settings = { ...state.defaults, ...(shot.appearance ?? state.latestAppearance), ...shot.settings, ...state.sharedSettings };
  return isThermalOnly(shot) ? { ...settings, style: "thermogram" } : settings;
}

export function hasTemperatures(state, shot = getShot(state)) {
  return Boolean(shot.infrared?.hasTemperatures || shot.settings.input_unit?.trim());
}

export function isRigApplied({ rig }, { infrared, visible }) {
  const visibleSize = visible ? visible.visibleSize : infrared?.embeddedVisibleSize;
  return isSameSize(rig?.thermalSize, infrared?.thermalSize) && isSameSize(rig.visibleSize, visibleSize);
}

export function listInactiveFields(state, shot = getShot(state), style = getSettings(state, shot).style) {
  const isCalibrated = Boolean(shot.infrared?.hasTemperatures);
  const conditions = {
    pair: !isThermalOnly(shot),
    pairWithoutRig: !isThermalOnly(shot) && !isRigApplied(state, shot),
    fused: style !== "thermogram",
    adjustableDenoising: style !== "thermogram" && getSettings(state, shot).model !== "edge",
    thermogram: style === "thermogram",
    isotherms: hasTemperatures(state, shot) && ["natural", "thermogram"].includes(style),
    calibrated: isCalibrated,
    uncalibrated: !isCalibrated,
    temperatures: hasTemperatures(state, shot),
    raw: !hasTemperatures(state, shot),
  };
  return Object.entries(FIELDS_BY_CONDITION).flatMap(([condition, names]) => (conditions[condition] ? [] : names));
}

// Returns the form fields that describe `shot` to the server, without its regions.
function buildFields(state, shot, style = getSettings(state, shot).style) {
  const inactiveNames = listInactiveFields(state, shot, style);
  const isSent = ([name, value]) => value !== state.defaults[name] && !inactiveNames.includes(name);
  const fields = { ...Object.fromEntries(Object.entries(getSettings(state, shot)).filter(isSent)), style };
  const files = { infrared: shot.infrared, visible: shot.visible, rig: isRigApplied(state, shot) && state.rig };
  for (const [slot, file] of Object.entries(files)) if (file) fields[slot] = file.key;
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, String(value)]));
}

function buildFieldsWithRegions(state, shot, style) {
  const fields = buildFields(state, shot, style);
  if (fields.style !== "thermogram") return fields;
  const formatRegions = (kind, properties) => getAnnotation(state, shot).regions
    .filter((region) => region.kind === kind)
    .map((region) => properties.map((name) => region[name]).join())
    .join("\n");
  const spots = formatRegions("spot", ["x", "y", "label"]);
  return { ...fields, spots, boxes: formatRegions("box", ["x", "y", "width", "height", "label"]) };
}

// A request's `key` is stored with its response, which is current exactly while the keys are equal.
const createRequest = (path, body) => ({ path, body, key: JSON.stringify([path, body]) });

export const getTab = (state) => (isThermalOnly(getShot(state)) ? "result" : state.view.tab);

// Returns "visible", "infrared" or "result" (no comparison). By default, the divider covers no marks.
export function getComparison(state) {
  const { style, above, below } = buildFields(state, getShot(state));
  if (isThermalOnly(getShot(state))) return "result";
  return state.view.comparison ?? (style === "thermogram" || above || below ? "result" : "visible");
}

export function getPreviewRequest(state) {
  const shot = getShot(state);
  if (shot.visible && !shot.infrared) return null;
  const mode = getTab(state) === "alignment" ? "alignment" : getComparison(state);
  return createRequest(`/preview/${mode}`, buildFields(state, shot));
}

export function isMeasuring(state) {
  return Boolean(getShot(state).infrared) && getTab(state) === "result" && getSettings(state).style === "thermogram";
}

export function getMeasurementRequest(state) {
  return isMeasuring(state) ? createRequest("/measurements", buildFieldsWithRegions(state, getShot(state))) : null;
}

// `kind` is "result" or "rig" for the current shot, or "report", "measurements" or "annotations".
export function getDownloadRequest(state, kind) {
  if (kind === "result" || kind === "rig") return createRequest(`/create/${kind}`, buildFieldsWithRegions(state, getShot(state)));
  const shots = state.shots.filter((shot) => shot.infrared).map((shot) => ({
    fields: buildFieldsWithRegions(state, shot, "thermogram"),
    note: getAnnotation(state, shot).note,
  }));
  return createRequest(`/export/${kind}`, { title: state.reportTitle, shots });
}

export const isDownloadCurrent = (state, { kind, key }) => getDownloadRequest(state, kind).key === key;

// Returns the latest `response` if it is for the current files, even if the settings have changed.
function selectForCurrentFiles(state, response) {
  const { infrared, visible } = getShot(state);
  return response && response.body.infrared === infrared?.key && response.body.visible === visible?.key ? response : null;
}

export const getPreview = (state) => selectForCurrentFiles(state, state.preview);
export const getMeasurements = (state) => selectForCurrentFiles(state, state.measurements);

function getRequestStatus(request, response, error) {
  if (!request || request.key === response?.key) return "ready";
  return request.key === error?.key ? "failed" : "pending";
}

export const getPreviewStatus = (state) => getRequestStatus(getPreviewRequest(state), state.preview, state.previewError);
export const getMeasurementStatus = (state) => getRequestStatus(getMeasurementRequest(state), state.measurements, state.measurementsError);

// Returns the [low, high] text of the range fields: the locked range, or else the preview's.
export function getRangeLimits(state) {
  const { low, high, unit } = getSettings(state);
  if (low || high) return [low, high];
  const range = getPreview(state)?.range;
  if (!range || Boolean(range.unit) !== hasTemperatures(state)) return ["", ""];
  return range.unit ? range.limits.map((limit) => convertTemperature(limit, unit)) : range.limits;
}

// Returns what a drag on the preview does: "align", "measure" or "pan".
export function getPointerMode(state) {
  const preview = getPreview(state);
  if (!preview || state.view.isPanning) return "pan";
  if (preview.corners) return "align";
  return isMeasuring(state) && preview.sensorSize ? "measure" : "pan";
}

// Returns the message to show, if any. One that a request caused lasts only as long as that request.
export function getMessage(state) {
  const { notice, downloadMessage } = state;
  const messages = [
    notice,
    downloadMessage && isDownloadCurrent(state, downloadMessage) && downloadMessage,
    getPreviewStatus(state) === "failed" && state.previewError,
    getMeasurementStatus(state) === "failed" && state.measurementsError,
  ];
  return messages.find((message) => message && !message.isDismissed) ?? null;
}
