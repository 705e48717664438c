import assert from "node:assert/strict";
import test from "node:test";

import { addRegion, moveRegion, renameRegion, setNote } from "../../src/daaf/app/static/annotations.js";
import * as selectors from "../../src/daaf/app/static/selectors.js";
import { adjustAlignment, setField } from "../../src/daaf/app/static/settings.js";
import { addImage, addShots, removeImage, selectShot, setRig } from "../../src/daaf/app/static/shots.js";
import * as transitions from "../../src/daaf/app/static/state.js";
import { convertTemperature } from "../../src/daaf/app/static/temperatures.js";

const SIZE = [80, 60];
const createUpload = (key, properties) => ({ key, isClip: false, thermalSize: SIZE, visibleSize: SIZE, savedLabels: [], ...properties });
const createThermal = (key, properties) => createUpload(key, { modality: "infrared", isRadiometric: true, hasTemperatures: true, ...properties });
const createVisible = (key) => createUpload(key, { modality: "visible" });
const getKeys = (state) => state.shots.map(({ infrared, visible }) => [infrared?.key, visible?.key]);
const getFields = (state) => selectors.getPreviewRequest(state).body;

// Freezing makes a transition throw if it mutates its argument.
function freezeDeep(value) {
  if (value && typeof value === "object") Object.values(Object.freeze(value)).forEach(freezeDeep);
  return value;
}
const applySteps = (state, ...steps) => steps.reduce((current, [transition, ...rest]) => transition(freezeDeep(current), ...rest), state);

const EMPTY = transitions.createState({ style: "natural", palette: "iron", above: "", alignment: "automatic" });
const PAIR = addShots(EMPTY, [{ infrared: createThermal("t1"), visible: createVisible("v1") }]);

test("both images of a pair can be replaced in either order", () => {
  const [thermal, visible] = [createThermal("t2"), createVisible("v2")];
  assert.deepEqual(getKeys(applySteps(PAIR, [addImage, thermal, "infrared"], [addImage, visible, null])), [["t2", "v2"]]);
  assert.deepEqual(getKeys(applySteps(PAIR, [addImage, visible, "visible"], [addImage, thermal, null])), [["t2", "v2"]]);
  assert.deepEqual(getKeys(applySteps(PAIR, [removeImage, "infrared"], [addImage, thermal, null])), [["t2", "v1"]]);
});

test("a second thermal file is never taken for a visible image", () => {
  assert.deepEqual(getKeys(applySteps(EMPTY, [addImage, createThermal("a"), null], [addImage, createThermal("b"), "visible"])), [["b", undefined]]);
});

test("new files do not replace an annotated shot", () => {
  for (const slot of ["infrared", null]) {
    const state = applySteps(PAIR, [setNote, "damp"], [addImage, createThermal("t2"), slot]);
    assert.deepEqual(getKeys(state), [["t1", "v1"], ["t2", undefined]]);
    assert.deepEqual(state.shots.map((shot) => selectors.getAnnotation(state, shot).note), ["damp", ""]);
  }
});

test("a shot keeps its settings, and inherits the appearance when it is first shown", () => {
  const card = addShots(EMPTY, ["a", "b", "c"].map((key) => ({ infrared: createThermal(key) })));
  const state = applySteps(card, [setField, "above", "30"], [selectShot, 1], [setField, "palette", "jet"]);
  const fields = [0, 1, 2].map((index) => getFields(selectShot(state, index)));
  assert.deepEqual(fields.map(({ palette, above }) => [palette, above]), [[undefined, "30C"], ["jet", undefined], ["jet", undefined]]);
  assert.equal(getFields(applySteps(state, [setField, "unit", "F"], [selectShot, 0])).above, "86F");
});

test("a rig applies only to its sizes, and clears only those adjustments", () => {
  const adjusted = adjustAlignment(PAIR, { right: 3 });
  const describe = (state) => [getFields(state).rig, getFields(state).right];
  assert.deepEqual(describe(setRig(adjusted, createUpload("rig"))), ["rig", undefined]);
  assert.deepEqual(describe(setRig(adjusted, createUpload("rig", { visibleSize: [9, 9] }))), [undefined, "3"]);
});

test("regions stay inside the sensor, and their labels are unique", () => {
  const shot = addShots(EMPTY, [{ infrared: createThermal("t", { savedLabels: ["Bx1"] }) }]);
  const state = applySteps(shot, [addRegion, "box", [90, 70], [70, 50]], [moveRegion, 1, [-5, 55]], [renameRegion, 1, "Bx1"]);
  assert.deepEqual(selectors.getAnnotation(state).regions, [{ id: 1, kind: "box", label: "Bx2", x: 0, y: 50, width: 10, height: 10 }]);
  assert.match(selectors.getMessage(state).text, /already named/);
});

test("zooming keeps its anchor, and panning stops at the border", () => {
  assert.deepEqual(transitions.zoomView(PAIR, 2, [0.25, 0.5]).view.center, [0.375, 0.5]);
  assert.deepEqual(applySteps(PAIR, [transitions.zoomView, 2], [transitions.panView, [-1, 2]]).view.center, [0.25, 0.75]);
});

test("an error lasts as long as its request", () => {
  const failed = transitions.receiveError(PAIR, "preview", selectors.getPreviewRequest(PAIR), new Error("rejected"));
  assert.equal(selectors.getMessage(failed).text, "rejected");
  assert.equal(selectors.getMessage(setField(failed, "style", "iron")), null);
  assert.equal(selectors.getMessage(transitions.dismissMessage(failed)), null);
});

test("temperatures are converted, and other text is not", () => {
  const texts = ["100", "-40 °c", "273.15K", "hot", ""];
  assert.deepEqual(texts.map((text) => convertTemperature(text, "F")), ["100F", "-40F", "32F", "hot", ""]);
});
