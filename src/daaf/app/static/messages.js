// The message bar, the hint, and the summary of the settings.
import { $, createElement, renderList, setText } from "./dom.js";
import { getMessage, getPreview, getSettings, getShot, isMeasuring, isThermalOnly, listInactiveFields } from "./selectors.js";
import { alignManually } from "./settings.js";
import { dismissMessage } from "./state.js";
import { dispatch, subscribe } from "./store.js";
import { UNIT_SYMBOLS } from "./temperatures.js";

function getHint(state) {
  const shot = getShot(state);
  if (!shot.infrared && shot.visible) return "Now add the thermal image of this scene.";
  if (!shot.infrared) return "This is the demo scene. Drop two images, a thermal file, a whole card or two clips anywhere.";
  const { above, below } = getSettings(state);
  const hasUnusedThreshold = (above || below) && listInactiveFields(state).includes("above");
  const sentences = [
    isMeasuring(state) && "Click to add a spot, or drag to add a box.",
    isThermalOnly(shot) && "This is a thermogram, because there is no visible image. Add one to fuse the two.",
    shot.infrared.isClip && "This is one frame; the download is the whole clip.",
    hasUnusedThreshold && "The threshold is not drawn: it needs temperatures, and the natural or thermogram style.",
    getPreview(state)?.calibrationNote,
  ];
  return sentences.filter(Boolean).join(" ");
}

function formatRange({ limits, unit, isLocked }) {
  const [low, high] = limits.map((limit) => (unit ? `${limit.slice(0, -1)} ${UNIT_SYMBOLS[unit]}` : limit));
  return `Range ${low} to ${high}${unit ? "" : " raw"}${isLocked ? ", locked" : ""}`;
}

function renderMessages(state) {
  const message = getMessage(state);
  $("#message").hidden = !message;
  $("#message-text").role = message?.isError ? "alert" : "status";
  setText($("#message-text"), message?.text ?? "");
  $("#align-manually").hidden = !message?.isAlignmentError;
  setText($("#hint"), getHint(state));
  const preview = getPreview(state);
  renderList($("#settings-summary"), preview ? [...preview.summary, formatRange(preview.range)] : [], {
    getKey: (_text, index) => index,
    createChild: () => createElement("li"),
    updateChild: setText,
  });
}

$("#dismiss").onclick = () => dispatch(dismissMessage);
$("#align-manually").onclick = () => dispatch(alignManually);
subscribe(renderMessages);
