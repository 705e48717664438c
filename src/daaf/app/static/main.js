// The entry point. Each imported module subscribes to the store, and dispatches its own events.
import "./alignment.js";
import { fetchJson } from "./api.js";
import { buildForm } from "./controls.js";
import "./download.js";
import "./files.js";
import "./messages.js";
import "./regions.js";
import "./requests.js";
import { createState } from "./state.js";
import { dispatch } from "./store.js";
import "./uploads.js";

// Regions are drawn on the preview, so they have no control in the form.
const controls = (await fetchJson("/controls")).filter(({ name }) => !["spots", "boxes"].includes(name));
const toFormValue = (value) => (typeof value === "boolean" ? value : String(value ?? ""));
buildForm(controls);
dispatch(() => createState(Object.fromEntries(controls.map((control) => [control.name, toFormValue(control.default)]))));
