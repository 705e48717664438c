// The client's whole state, and its general transitions.
//
// A transition is a pure function `(state, ...arguments) => state`; shots.js, settings.js and
// annotations.js have the others. selectors.js derives values, and the views only render them.
import { clamp } from "./annotations.js";
import { getMessage, isDownloadCurrent } from "./selectors.js";
import { createShot } from "./shots.js";

const MAX_ZOOM = 16;
const MESSAGE_PROPERTIES = ["notice", "downloadMessage", "previewError", "measurementsError"];

// `defaults` maps each field to its default value.
export function createState(defaults) {
  return {
    defaults: { ...defaults, unit: "C", low: "", high: "", right: "0", down: "0", grow: "0", turn: "0" },
    shots: [createShot({ appearance: {} })],
    shotIndex: 0,
    sharedSettings: {}, // The unit and the model.
    latestAppearance: {}, // Inherited by a shot when it is first shown.
    rig: null, // An upload, which applies to each shot whose sizes it fits.
    annotations: {}, // { regions, note } by the key of a thermal upload.
    selectedRegionId: null,
    nextRegionId: 1,
    reportTitle: "",
    // A null `comparison` is automatic. `center` is in fractions of the image's size.
    view: { tab: "result", comparison: null, zoom: 1, center: [0.5, 0.5], isPanning: false },
    uploadCount: 0,
    notice: null, // A message that does not depend on a request.
    // Each of the following has the `key` of its request.
    preview: null,
    previewError: null,
    measurements: null,
    measurementsError: null,
    job: null, // The running download.
    download: null, // The last completed one.
    downloadMessage: null,
  };
}

export const setView = (state, changes) => ({ ...state, view: { ...state.view, ...changes } });
export const setReportTitle = (state, reportTitle) => ({ ...state, reportTitle });

export function panView(state, center) {
  const margin = 0.5 / state.view.zoom;
  return setView(state, { center: center.map((fraction) => clamp(fraction, margin, 1 - margin)) });
}

// The image point `anchor` keeps its position on the screen.
export function zoomView(state, factor, anchor = state.view.center) {
  const zoom = clamp(state.view.zoom * factor, 1, MAX_ZOOM);
  const center = state.view.center.map((fraction, axis) => anchor[axis] + ((fraction - anchor[axis]) * state.view.zoom) / zoom);
  return panView(setView(state, { zoom }), center);
}

export const startUploads = (state, count) => ({ ...state, uploadCount: state.uploadCount + count, notice: null });
export const finishUploads = (state, count) => ({ ...state, uploadCount: state.uploadCount - count });
export const showNotice = (state, notice) => ({ ...state, notice });

// `name` is "preview" or "measurements".
export const receiveResponse = (state, name, { key, body }, response) => ({ ...state, [name]: { ...response, key, body }, [`${name}Error`]: null });
export function receiveError(state, name, { key }, { message, isAlignmentError }) {
  return { ...state, [`${name}Error`]: { key, text: message, isError: true, isAlignmentError } };
}

// Dismisses the displayed message, and any other with the same text.
export function dismissMessage(state) {
  const text = getMessage(state)?.text;
  const names = MESSAGE_PROPERTIES.filter((name) => state[name] && state[name].text === text);
  return { ...state, ...Object.fromEntries(names.map((name) => [name, { ...state[name], isDismissed: true }])) };
}

export const startJob = (state, job) => ({ ...state, job, download: null, downloadMessage: null, notice: null });
export const reportProgress = (state, id, progress) => (state.job?.id === id ? { ...state, job: { ...state.job, progress } } : state);
export const cancelJob = (state) => ({ ...state, job: null });
export const discardDownload = (state) => ({ ...state, job: null, download: null });

// A result that is already out of date is not saved unless the user asks.
export function finishJob(state, { url, filename, notes }) {
  const { kind, key } = state.job;
  const download = { kind, key, url, filename, isSaved: isDownloadCurrent(state, state.job) };
  return { ...state, job: null, download, downloadMessage: notes.length ? { kind, key, text: notes.join(" ") } : null };
}

export function failJob(state, { message, isAlignmentError }) {
  const { kind, key } = state.job;
  return { ...state, job: null, downloadMessage: { kind, key, text: message, isError: true, isAlignmentError } };
}
