// Keeps the preview and the measurements up to date with the state.
import { coalesceCalls, fetchJson } from "./api.js";
import { getMeasurementRequest, getPreviewRequest } from "./selectors.js";
import { receiveError, receiveResponse } from "./state.js";
import { dispatch, getState, subscribe } from "./store.js";

// During a drag, only these fields change. The running request then completes, for continuous feedback.
const CONTINUOUS_FIELDS = ["thermal", "brighten", "denoise", "edges", "right", "down", "grow", "spots", "boxes"];

function isContinuousChange(previous, next) {
  if (!previous || previous.path !== next?.path) return false;
  const names = Object.keys({ ...previous.body, ...next.body });
  return names.every((name) => previous.body[name] === next.body[name] || CONTINUOUS_FIELDS.includes(name));
}

// The images are decoded before they are shown, so that they change in the same frame.
async function decodeImages({ image, sourceImage }) {
  await Promise.all([image, sourceImage].filter(Boolean).map((src) => Object.assign(new Image(), { src }).decode()));
}

function watchRequest(name, getRequest) {
  const sendRequest = coalesceCalls(async (signal) => {
    const request = getRequest(getState());
    if (!request) return;
    let response;
    try {
      response = await fetchJson(request.path, new URLSearchParams(request.body), signal);
      await decodeImages(response);
    } catch (error) {
      if (!signal.aborted) dispatch(receiveError, name, request, error);
      return;
    }
    if (!signal.aborted) dispatch(receiveResponse, name, request, response);
  });
  let previousRequest = null;
  subscribe((state) => {
    const request = getRequest(state);
    if (request?.key === previousRequest?.key) return;
    const abortRunning = !isContinuousChange(previousRequest, request);
    previousRequest = request;
    sendRequest({ abortRunning });
  });
}

watchRequest("preview", getPreviewRequest);
watchRequest("measurements", getMeasurementRequest);
