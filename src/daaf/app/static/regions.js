// Spots and boxes on the preview, the table of their measurements, and the note.
import { addRegion, deleteRegion, moveRegion, renameRegion, resizeRegion, selectRegion, setNote } from "./annotations.js";
import { $, createElement, renderList, setText, setValue, trackDrag } from "./dom.js";
import { getAnnotation, getMeasurements, getPointerMode, getPreview, isAnnotated, isMeasuring } from "./selectors.js";
import { dispatch, getState, subscribe } from "./store.js";
import { toSourcePixel } from "./viewer.js";

const MIN_DRAG_DISTANCE = 5; // CSS pixels. A shorter drag is a click.
const STATISTICS = ["min", "max", "mean"];
const ARROW_STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const findRegion = (element) => getAnnotation(getState()).regions.find(({ id }) => String(id) === element?.dataset.key);

function renderOverlay(state, regions, rows, unit) {
  const sensorSize = isMeasuring(state) && getPreview(state)?.sensorSize;
  renderList($("#regions"), sensorSize ? regions : [], {
    getKey: ({ id }) => id,
    createChild: ({ kind }) => createElement("div", { className: `region ${kind}`, tabIndex: 0 }, createElement("i"), createElement("span")),
    updateChild(element, region) {
      for (const [name, axis] of [["x", 0], ["y", 1], ["width", 0], ["height", 1]]) {
        element.style.setProperty(`--${name}`, `${(100 * region[name]) / sensorSize[axis]}%`);
      }
      element.classList.toggle("selected", region.id === state.selectedRegionId);
      element.classList.toggle("near-top", region.y < 0.12 * sensorSize[1]);
      element.classList.toggle("near-right", region.x > 0.7 * sensorSize[0]);
      const row = rows.find(({ label }) => label === region.label);
      setText(element.lastChild, region.label + (row ? `  ${region.kind === "box" ? "max " : ""}${row.max} ${unit}` : ""));
    },
  });
}

// Only a region that the user added has an `id`, and can be edited.
function createRow({ id }) {
  const nameInput = createElement("input", { ariaLabel: "Name", disabled: !id });
  nameInput.onchange = () => dispatch(renameRegion, id, nameInput.value);
  nameInput.onfocus = () => dispatch(selectRegion, id);
  const deleteButton = createElement("button", { type: "button", hidden: !id, onclick: () => dispatch(deleteRegion, id) }, "×");
  const cells = [nameInput, ...STATISTICS.map(() => ""), deleteButton].map((content) => createElement("td", {}, content));
  return createElement("tr", {}, ...cells);
}

function renderTable(state, regions, rows, unit) {
  setText($("#measurement-unit"), unit);
  const fixedRows = rows.filter(({ isAdded }) => !isAdded);
  const addedRows = regions.map((region) => ({ ...rows.find(({ isAdded, label }) => isAdded && label === region.label), ...region }));
  renderList($("#measurements tbody"), [...fixedRows, ...addedRows], {
    getKey: ({ id }, index) => id ?? `fixed-${index}`,
    createChild: createRow,
    updateChild(element, row) {
      element.classList.toggle("selected", row.id === state.selectedRegionId);
      setValue(element.querySelector("input"), row.label);
      element.querySelector("button").ariaLabel = `Delete ${row.label}`;
      STATISTICS.forEach((name, index) => setText(element.cells[index + 1], row[name] ?? "…"));
    },
  });
}

function renderRegions(state) {
  const { regions, note } = getAnnotation(state);
  const { rows = [], unit = "" } = getMeasurements(state) ?? {};
  $("#inspection").hidden = !isMeasuring(state);
  setValue($("#note"), note);
  renderOverlay(state, regions, rows, unit);
  renderTable(state, regions, rows, unit);
}

// Returns the handlers of a gesture that starts at the sensor pixel `start`, on `region` or on none.
function createGesture(start, region, isOnHandle) {
  if (region?.kind === "box" && isOnHandle) return { onDrag: (pixel) => dispatch(resizeRegion, region.id, [region.x, region.y], pixel) };
  if (region) return { onDrag: ([x, y]) => dispatch(moveRegion, region.id, [region.x + x - start[0], region.y + y - start[1]]) };
  const id = getState().nextRegionId;
  return {
    onDrag: (pixel) => (getState().nextRegionId === id ? dispatch(addRegion, "box", start, pixel) : dispatch(resizeRegion, id, start, pixel)),
    onClick: () => dispatch(addRegion, "spot", start),
  };
}

$("#frame").addEventListener("pointerdown", (event) => {
  if (getPointerMode(getState()) !== "measure" || event.button || !event.isPrimary || event.target.id === "divider") return;
  const preview = getPreview(getState());
  const toSensorPixel = (pointerEvent) => toSourcePixel(pointerEvent, preview).map(Math.floor);
  const start = toSensorPixel(event);
  const region = findRegion(event.target.closest(".region"));
  if (!region && start[0] >= preview.sensorSize[0]) return; // The colorbar.
  const { onDrag, onClick } = createGesture(start, region, event.target.matches("i"));
  const isInsideBox = event.target.matches(".box");
  if (region) dispatch(selectRegion, region.id);
  let isDragging = false;
  trackDrag(event, (moveEvent) => {
    isDragging ||= Math.hypot(moveEvent.clientX - event.clientX, moveEvent.clientY - event.clientY) >= MIN_DRAG_DISTANCE;
    if (isDragging && isMeasuring(getState())) onDrag(toSensorPixel(moveEvent));
  }, () => {
    if (isDragging || !isMeasuring(getState())) return;
    if (isInsideBox) dispatch(addRegion, "spot", start);
    else onClick?.();
    $(".region.selected")?.focus({ preventScroll: true });
  });
});

$("#regions").onkeydown = (event) => {
  const region = findRegion(event.target);
  const step = ARROW_STEPS[event.key];
  if (step) dispatch(moveRegion, region.id, [region.x + step[0], region.y + step[1]]);
  else if (["Delete", "Backspace"].includes(event.key)) dispatch(deleteRegion, region.id);
  else return;
  event.preventDefault();
};
$("#regions").addEventListener("focusin", ({ target }) => dispatch(selectRegion, findRegion(target).id));
$("#note").oninput = ({ target }) => dispatch(setNote, target.value);
addEventListener("beforeunload", (event) => {
  if (getState()?.shots.some((shot) => isAnnotated(getState(), shot))) event.preventDefault();
});
subscribe(renderRegions);
