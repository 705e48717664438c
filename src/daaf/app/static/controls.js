// The settings form, which is built from the server's list of controls.
import { $, createElement, setValue } from "./dom.js";
import { getRangeLimits, getSettings, getTab, listInactiveFields } from "./selectors.js";
import { lockRange, resetSettings, setField } from "./settings.js";
import { dispatch, subscribe } from "./store.js";

const form = $("#controls");
const getFieldName = (input) => input.dataset.field ?? input.name;
const isTextInput = (input) => ["text", "number"].includes(input.type);

// Returns the input elements of one control. The last one holds the field's value.
function createInputs({ name, label, menu, maximum, default: defaultValue }) {
  if (menu) return [createElement("select", {}, ...Object.entries(menu).map(([value, text]) => new Option(text, value)))];
  if (typeof defaultValue === "boolean") return [createElement("input", { type: "checkbox" })];
  if (!maximum) return [createElement("input", {})];
  const isOptional = defaultValue === null;
  const properties = { min: 0, max: maximum };
  const numberInput = createElement("input", { type: "number", step: 0.01, required: !isOptional, ...properties });
  if (isOptional) return [numberInput];
  const slider = createElement("input", { type: "range", step: 0.05, ...properties });
  slider.setAttribute("aria-label", `${label} slider`);
  slider.dataset.field = name;
  return [slider, numberInput];
}

export function buildForm(controls) {
  const fieldsByName = new Map();
  for (const control of controls) {
    const inputs = createInputs(control);
    const id = `set-${control.name}`;
    const valueInput = Object.assign(inputs.at(-1), { id, name: control.name });
    valueInput.setAttribute("aria-describedby", `${id}-help`);
    fieldsByName.set(control.name, createElement(
      "div", { className: `field ${inputs.length > 1 ? "slider" : valueInput.type}` },
      createElement("label", { htmlFor: id }, control.label),
      ...inputs,
      createElement("small", { id: `${id}-help` }, control.help ?? ""),
    ));
  }
  $("#other-fields").append(...fieldsByName.values());
  for (const container of form.querySelectorAll("[data-fields]")) {
    container.append(...container.dataset.fields.split(" ").map((name) => fieldsByName.get(name)));
  }
}

function renderForm(state) {
  const settings = getSettings(state);
  const [low, high] = getRangeLimits(state);
  const values = { ...settings, low, high };
  const inactiveNames = listInactiveFields(state);
  for (const input of form.querySelectorAll("[name], [data-field]")) {
    const name = getFieldName(input);
    setValue(input, values[name]);
    input.closest(".field, label").hidden = inactiveNames.includes(name);
  }
  $("#lock").checked = Boolean(settings.low || settings.high);
  form.classList.toggle("aligning", getTab(state) === "alignment");
}

function dispatchField(input) {
  const name = getFieldName(input);
  if (name) dispatch(setField, name, input.type === "checkbox" ? input.checked : input.value.trim());
}

form.onsubmit = (event) => event.preventDefault();
form.oninput = ({ target }) => {
  if (!isTextInput(target)) dispatchField(target);
};
form.onchange = ({ target }) => {
  if (isTextInput(target)) dispatchField(target);
};
$("#lock").oninput = ({ target }) => dispatch(lockRange, target.checked);
$("#reset").onclick = () => dispatch(resetSettings);
subscribe(renderForm);
