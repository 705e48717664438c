// Transitions that add, replace and remove files.
import { ADJUSTMENT_FIELDS, getShot, isAnnotated, isRigApplied, isSameSize } from "./selectors.js";

const OTHER_SLOT = { infrared: "visible", visible: "infrared" };

/**
 * @typedef {object} Shot
 * @property {?object} infrared An upload. A shot without files shows the demo scene.
 * @property {?object} visible An upload.
 * @property {object} settings Values that apply only to these files, such as the range.
 * @property {?object} appearance Values such as the style. Null until the shot is first shown.
 * @property {?object} previousVisible The visible image before `infrared` was replaced, which is offered.
 * @property {boolean} hasPreviousInfrared Whether `visible` was replaced, so that `infrared` may be next.
 */
export const createShot = (files = {}) => ({
  infrared: null, visible: null, settings: {}, appearance: null, previousVisible: null, hasPreviousInfrared: false, ...files,
});

export const omitKeys = (object, keys) => Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
export const updateShot = (state, changes) => ({ ...state, shots: state.shots.with(state.shotIndex, { ...getShot(state), ...changes }) });

export function selectShot(state, shotIndex) {
  const view = { ...state.view, zoom: 1, center: [0.5, 0.5] };
  const appearance = state.shots[shotIndex].appearance ?? state.latestAppearance;
  return updateShot({ ...state, shotIndex, view, selectedRegionId: null }, { appearance });
}

function replaceFiles(state, changes) {
  const { infrared, visible, appearance } = getShot(state);
  return selectShot(updateShot(state, createShot({ infrared, visible, appearance, ...changes })), state.shotIndex);
}

// New shots replace a single shot without annotations, and are otherwise appended.
export function addShots(state, fileSets) {
  const keptShots = state.shots.length > 1 || isAnnotated(state) ? state.shots : [];
  const shots = [...keptShots, ...fileSets.map(createShot)];
  const isInspection = fileSets.length > 1 && fileSets.some(({ infrared }) => infrared?.hasTemperatures);
  const latestAppearance = isInspection ? { ...state.latestAppearance, style: "thermogram" } : state.latestAppearance;
  return selectShot({ ...state, shots, latestAppearance }, keptShots.length);
}

function inferSlot({ infrared, visible }, image) {
  if (image.modality) return image.modality;
  // A gray or palette image can be either, so it fills the empty slot.
  return infrared && !visible && !infrared.embeddedVisibleThumbnail ? "visible" : "infrared";
}

// Adds one image, which was dropped on `targetSlot` or, if that is null, anywhere else.
export function addImage(state, image, targetSlot) {
  const shot = getShot(state);
  const slot = image.isRadiometric ? "infrared" : (targetSlot ?? inferSlot(shot, image));
  const otherImage = shot[OTHER_SLOT[slot]];
  const followsVisible = slot === "infrared" && shot.hasPreviousInfrared && isSameSize(image.thermalSize, shot.infrared.thermalSize);
  const isExpected = Boolean(otherImage) && (!shot[slot] || followsVisible);
  const canPair = otherImage?.isClip === image.isClip;
  if (slot === "visible") {
    if (!canPair || !(isExpected || slot === targetSlot)) return addShots(state, [{ visible: image }]);
    return replaceFiles(state, { visible: image, hasPreviousInfrared: Boolean(shot.visible) });
  }
  if (!isExpected && slot !== targetSlot) return addShots(state, [{ infrared: image }]);
  // Another capture's visible image is only offered, because fusing it would give a wrong image.
  const isPair = canPair && isExpected && !image.embeddedVisibleThumbnail;
  const files = { infrared: image, visible: isPair ? otherImage : null, previousVisible: canPair && !isPair ? otherImage : null };
  return isAnnotated(state) ? addShots(state, [files]) : replaceFiles(state, files);
}

export const usePreviousVisible = (state) => replaceFiles(state, { visible: getShot(state).previousVisible });

export function swapImages(state) {
  const { infrared, visible } = getShot(state);
  return replaceFiles(state, { infrared: visible, visible: infrared });
}

export function removeImage(state, slot) {
  return getShot(state)[OTHER_SLOT[slot]] ? replaceFiles(state, { [slot]: null }) : removeShot(state);
}

export function removeShot(state) {
  const shots = state.shots.toSpliced(state.shotIndex, 1);
  if (!shots.length) return removeAllShots(state);
  return selectShot({ ...state, shots }, Math.min(state.shotIndex, shots.length - 1));
}

export const removeAllShots = (state) => selectShot({ ...state, shots: [createShot()], annotations: {} }, 0);

// A saved rig includes the manual adjustment, which must not be applied a second time.
export function setRig(state, rig) {
  const clearAdjustment = (shot) => ({ ...shot, settings: omitKeys(shot.settings, ["alignment", ...ADJUSTMENT_FIELDS]) });
  const isAffected = (shot) => isRigApplied(state, shot) || isRigApplied({ rig }, shot);
  return { ...state, rig, shots: state.shots.map((shot) => (isAffected(shot) ? clearAdjustment(shot) : shot)) };
}
