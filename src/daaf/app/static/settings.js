// Transitions that change settings. Values are form text, or booleans for checkboxes.
import { ADJUSTMENT_FIELDS, getRangeLimits, getSettings, getShot, hasTemperatures } from "./selectors.js";
import { omitKeys, setRig, updateShot } from "./shots.js";
import { convertTemperature } from "./temperatures.js";

const SHARED_FIELDS = ["unit", "model"];
const RANGE_FIELDS = ["low", "high"];
const TEMPERATURE_FIELDS = [...RANGE_FIELDS, "above", "below", "reflected"];
// These describe one pair of files. Any other field is appearance, which new shots inherit.
const PAIR_FIELDS = [...TEMPERATURE_FIELDS, ...ADJUSTMENT_FIELDS, "alignment", "emissivity", "input_unit", "black_hot"];
const FIELDS_WITH_MARKS = ["above", "below", "style"];

// Expresses the temperatures of every shot in the chosen unit.
function convertTemperatures(state) {
  const { unit } = getSettings(state);
  const convertEntry = ([name, value]) => [name, TEMPERATURE_FIELDS.includes(name) ? convertTemperature(value, unit) : value];
  const convertShot = (shot) => ({ ...shot, settings: Object.fromEntries(Object.entries(shot.settings).map(convertEntry)) });
  return { ...state, shots: state.shots.map((shot) => (hasTemperatures(state, shot) ? convertShot(shot) : shot)) };
}

function setPairField(state, name, value) {
  let { settings } = getShot(state);
  if (name === "alignment") settings = omitKeys(settings, ADJUSTMENT_FIELDS); // They were relative to the previous rig.
  if (name === "input_unit") settings = omitKeys(settings, RANGE_FIELDS); // They were in the previous unit.
  if (RANGE_FIELDS.includes(name)) {
    if (!value) return lockRange(state, false);
    settings = getShot(lockRange(state, true)).settings;
  }
  return updateShot(state, { settings: { ...settings, [name]: value } });
}

export function setField(state, name, value) {
  const addsMarks = FIELDS_WITH_MARKS.includes(name) && (name === "style" ? value === "thermogram" : value);
  if (addsMarks) state = { ...state, view: { ...state.view, comparison: null } };
  if (SHARED_FIELDS.includes(name)) return convertTemperatures({ ...state, sharedSettings: { ...state.sharedSettings, [name]: value } });
  if (PAIR_FIELDS.includes(name)) return convertTemperatures(setPairField(state, name, value));
  const appearance = { ...getShot(state).appearance, [name]: value };
  return updateShot({ ...state, latestAppearance: appearance }, { appearance });
}

export function lockRange(state, isLocked) {
  const [low, high] = isLocked ? getRangeLimits(state) : ["", ""];
  return updateShot(state, { settings: { ...getShot(state).settings, low, high } });
}

// `changes` maps some of ADJUSTMENT_FIELDS to numbers.
export function adjustAlignment(state, changes) {
  const entries = Object.entries(changes).map(([name, value]) => [name, String(Math.round(value * 10) / 10)]);
  return updateShot(state, { settings: { ...getShot(state).settings, ...Object.fromEntries(entries) } });
}

export function alignManually(state) {
  return setField({ ...state, view: { ...state.view, tab: "alignment" } }, "alignment", "by hand");
}

// Restores the defaults of the current shot, the shared settings and the view. Annotations are kept.
export function resetSettings(state) {
  const view = { ...state.view, comparison: null, zoom: 1, center: [0.5, 0.5], isPanning: false };
  const resetState = { ...setRig(state, null), view, sharedSettings: {}, latestAppearance: {} };
  return convertTemperatures(updateShot(resetState, { settings: {}, appearance: {} }));
}
