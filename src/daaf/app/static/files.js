// The slots of the current shot's files and of the rig, and the strip of all shots.
import { $, createElement, renderList, setSource, setText } from "./dom.js";
import { getShot, isAnnotated, isRigApplied } from "./selectors.js";
import { removeAllShots, removeImage, removeShot, selectShot, setRig, swapImages, usePreviousVisible } from "./shots.js";
import { dispatch, getState, subscribe } from "./store.js";

function renderSlot(slot, file, text, thumbnail) {
  setText($(`#${slot} span`), text ?? "Drop or choose");
  $(`#${slot} span`).title = text ?? "";
  $(`#${slot} > button`).hidden = !file;
  const image = $(`#${slot} img`);
  if (!image) return;
  image.hidden = !thumbnail;
  setSource(image, thumbnail);
}

function renderSlots(state) {
  const shot = getShot(state);
  const { infrared, visible, previousVisible } = shot;
  const embeddedThumbnail = infrared?.embeddedVisibleThumbnail;
  renderSlot("infrared", infrared, infrared?.name, infrared?.thumbnail);
  renderSlot("visible", visible, visible?.name ?? (embeddedThumbnail && "Embedded in the file"), visible?.thumbnail ?? embeddedThumbnail);
  renderSlot("rig", state.rig, state.rig?.name);
  const isRigUnused = state.rig && infrared && !isRigApplied(state, shot);
  setText($("#rig b"), isRigUnused ? "Saved rig, not used: other sizes" : "Saved rig");
  $("#swap").disabled = !(infrared || visible);
  $("#use-previous-visible").hidden = !previousVisible;
  setText($("#use-previous-visible"), `Same scene? Fuse with “${previousVisible?.name}”`);
}

function renderStrip(state) {
  $("#card").hidden = state.shots.length < 2;
  renderList($("#strip"), state.shots, {
    getKey: (_shot, index) => index,
    createChild: () => createElement("button", {}, createElement("img", { alt: "" }), createElement("span")),
    updateChild(button, shot, index) {
      const file = shot.infrared ?? shot.visible;
      const isCurrent = index === state.shotIndex;
      if (isCurrent && button.ariaCurrent !== "true") button.scrollIntoView({ block: "nearest", inline: "nearest" });
      Object.assign(button, { ariaCurrent: isCurrent, title: file?.name, onclick: () => dispatch(selectShot, index) });
      setSource(button.firstChild, file?.thumbnail);
      setText(button.lastChild, `${isAnnotated(state, shot) ? "✎ " : ""}${file?.name ?? ""}`);
    },
  });
}

// Dispatches a transition that discards the annotations of `shots`, if there are none or the user agrees.
function confirmAndDispatch(shots, ...parameters) {
  const hasAnnotations = shots.some((shot) => isAnnotated(getState(), shot));
  if (!hasAnnotations || confirm("Discard the spots, boxes and notes?")) dispatch(...parameters);
}

$("#infrared > button").onclick = () => confirmAndDispatch([getShot(getState())], removeImage, "infrared");
$("#visible > button").onclick = () => dispatch(removeImage, "visible");
$("#rig > button").onclick = () => dispatch(setRig, null);
$("#swap").onclick = () => confirmAndDispatch([getShot(getState())], swapImages);
$("#use-previous-visible").onclick = () => dispatch(usePreviousVisible);
$("#remove-shot").onclick = () => confirmAndDispatch([getShot(getState())], removeShot);
$("#remove-all-shots").onclick = () => confirmAndDispatch(getState().shots, removeAllShots);
subscribe(renderSlots);
subscribe(renderStrip);
