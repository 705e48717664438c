// Downloads: one job at a time, with progress and cancellation.
import { fetchJson } from "./api.js";
import { $, createElement, setSource, setText } from "./dom.js";
import { getDownloadRequest, getShot, hasTemperatures, isDownloadCurrent } from "./selectors.js";
import { cancelJob, failJob, finishJob, reportProgress, setReportTitle, startJob } from "./state.js";
import { dispatch, getState, subscribe } from "./store.js";

const POLL_INTERVAL_MS = 250;
const BUTTONS = {
  result: $("#download"), rig: $("#download-rig"),
  report: $("#download-report"), measurements: $("#download-measurements"), annotations: $("#download-annotations"),
};
let runningJob = null; // { id, controller }. It is aborted when it is no longer the state's job.

async function runDownload(kind) {
  const { path, body, key } = getDownloadRequest(getState(), kind);
  const [id, controller] = [crypto.randomUUID(), new AbortController()];
  const { signal } = controller;
  runningJob = { id, controller };
  dispatch(startJob, { id, kind, key });
  const pollProgress = () => fetchJson(`/progress/${id}`, null, signal).then((progress) => dispatch(reportProgress, id, progress), () => {});
  const pollTimer = setInterval(pollProgress, POLL_INTERVAL_MS);
  try {
    const result = await fetchJson(`${path}/${id}`, body.shots ? JSON.stringify(body) : new URLSearchParams(body), signal);
    signal.throwIfAborted();
    dispatch(finishJob, result);
    if (getState().download.isSaved) createElement("a", { href: result.url, download: result.filename }).click();
  } catch (error) {
    if (!signal.aborted) dispatch(failJob, error);
  } finally {
    clearInterval(pollTimer);
  }
}

function renderJob({ kind, progress }) {
  const { completed, total } = progress ?? {};
  if (completed && total) $("#job progress").value = completed / total;
  else $("#job progress").removeAttribute("value");
  const noun = kind === "result" ? "Frame" : "Shot";
  setText($("#job span"), completed ? `${noun} ${completed}${total ? ` of ${total}` : ""}` : "Working…");
}

function renderOutdatedLabel(state, isClipShown) {
  const { job, download } = state;
  const subject = job ?? (download && (isClipShown || !download.isSaved) ? download : null);
  // An unsaved result stays on offer even if its settings are restored.
  const isOutdated = Boolean(subject) && !isDownloadCurrent(state, subject);
  $("#outdated-download").hidden = !isOutdated && download?.isSaved !== false;
  const name = job ? "This download" : `“${download?.filename}”`;
  setText($("#outdated-download span"), isOutdated ? `${name} is out of date: it has the previous settings.` : `${name} was not saved.`);
  Object.assign($("#outdated-download a"), { hidden: download?.isSaved !== false, href: download?.url ?? "", download: download?.filename });
}

function renderDownloads(state) {
  const { job, download } = state;
  if (runningJob && runningJob.id !== job?.id) runningJob.controller.abort();
  const { infrared, visible } = getShot(state);
  // During an upload, a download would still use the previous files.
  for (const button of Object.values(BUTTONS)) button.disabled = Boolean(job) || state.uploadCount > 0;
  if (visible && !infrared) BUTTONS.result.disabled = BUTTONS.rig.disabled = true;
  $("#exports").hidden = !state.shots.some((shot) => shot.infrared && hasTemperatures(state, shot));
  $("#job").hidden = !job;
  if (job) renderJob(job);
  const isClipShown = Boolean(download?.filename.endsWith(".mp4"));
  $("video").hidden = !isClipShown;
  if (isClipShown) setSource($("video"), download.url);
  else $("video").pause();
  renderOutdatedLabel(state, isClipShown);
}

for (const [kind, button] of Object.entries(BUTTONS)) {
  button.onclick = ({ detail: clickCount }) => {
    // The second click of a double click would start another download if the first had finished.
    if (clickCount <= 1) runDownload(kind);
  };
}
$("#cancel").onclick = () => dispatch(cancelJob);
$("#report-title").oninput = ({ target }) => dispatch(setReportTitle, target.value.trim());
subscribe(renderDownloads);
