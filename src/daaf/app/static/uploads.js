// Uploads of chosen and dropped files and directories.
import { fetchJson } from "./api.js";
import { $ } from "./dom.js";
import { addImage, addShots, setRig } from "./shots.js";
import { discardDownload, finishUploads, showNotice, startUploads } from "./state.js";
import { dispatch } from "./store.js";

const MAX_LISTED_COUNT = 3;
let uploadQueue = Promise.resolve();

async function uploadFile({ file, directory }) {
  const body = new FormData();
  body.append("file", file);
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    throw new Error(`“${file.name}” cannot be read.`);
  }
  return { ...(await fetchJson("/uploads", body)), name: file.name, directory };
}

function joinFirstItems(items, separator) {
  const omittedCount = items.length - MAX_LISTED_COUNT;
  return items.slice(0, MAX_LISTED_COUNT).join(separator) + (omittedCount > 0 ? ` (and ${omittedCount} more)` : "");
}

// Adds the shots that the server pairs from `images`, and returns the names of the unused ones.
async function addPairedImages(images) {
  const pairs = await fetchJson("/pairing", JSON.stringify(Object.fromEntries(images.map(({ key, directory }) => [key, directory]))));
  const findImage = (key) => images.find((image) => image.key === key) ?? null;
  if (pairs.length) dispatch(addShots, pairs.map(([infrared, visible]) => ({ infrared: findImage(infrared), visible: findImage(visible) })));
  return images.filter(({ key }) => !pairs.flat().includes(key)).map(({ name }) => `“${name}”`);
}

async function addFiles(entries, targetSlot) {
  const results = await Promise.allSettled(entries.map(uploadFile));
  const uploads = results.map(({ value }) => value).filter(Boolean);
  const errors = results.map(({ reason }) => reason?.message).filter(Boolean);
  const images = uploads.filter(({ thumbnail }) => thumbnail);
  const rig = uploads.find(({ thumbnail }) => !thumbnail);
  if (images.length) dispatch(discardDownload);
  // The remaining file of a larger selection does not belong to the current shot.
  if (images.length === 1 && errors.length) dispatch(addShots, [{ [images[0].modality ?? "infrared"]: images[0] }]);
  else if (images.length === 1) dispatch(addImage, images[0], targetSlot);
  const unusedNames = images.length > 1 ? await addPairedImages(images) : [];
  if (rig) dispatch(setRig, rig);
  const unusedText = unusedNames.length ? `Not part of any shot: ${joinFirstItems(unusedNames, ", ")}.` : "";
  const text = `${joinFirstItems(errors, " ")} ${unusedText}`.trim();
  if (text) dispatch(showNotice, { text, isError: errors.length > 0 });
}

// Uploads are queued, so that a small file does not overtake an earlier large one.
// `entries` is a list of { file, directory }, or a promise of one.
function enqueueUploads(entries, count, slot) {
  if (!count) return;
  const targetSlot = ["infrared", "visible"].includes(slot) ? slot : null;
  const isListed = ({ file, directory }) => !/(^|\/)\./.test(`${directory}/${file.name}`); // Omits hidden files.
  dispatch(startUploads, count);
  uploadQueue = uploadQueue
    .then(async () => addFiles((await entries).filter(isListed), targetSlot))
    .catch((error) => dispatch(showNotice, { text: error.message, isError: true }))
    .finally(() => dispatch(finishUploads, count));
}

async function listDirectory(directoryEntry) {
  const reader = directoryEntry.createReader();
  const entries = [];
  while (true) { // Each call returns only a batch of the entries.
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return entries;
    for (const entry of batch) {
      if (entry.isDirectory) entries.push(...(await listDirectory(entry)));
      else entries.push({ file: await new Promise((resolve, reject) => entry.file(resolve, reject)), directory: directoryEntry.fullPath });
    }
  }
}

function listDroppedItem(item) {
  const entry = item.webkitGetAsEntry();
  return entry?.isDirectory ? listDirectory(entry) : { file: item.getAsFile(), directory: "" };
}

for (const input of document.querySelectorAll("[type=file]")) {
  input.onchange = () => {
    const entries = [...input.files].map((file) => ({ file, directory: file.webkitRelativePath.slice(0, -file.name.length) }));
    enqueueUploads(entries, entries.length, input.closest(".slot")?.id);
    input.value = "";
  };
}
for (const eventType of ["dragover", "dragleave", "drop"]) {
  addEventListener(eventType, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault(); // By default, the browser navigates to the dropped file.
    $("body").classList.toggle("dropping", eventType === "dragover");
    if (eventType !== "drop") return;
    const items = [...event.dataTransfer.items].filter(({ kind }) => kind === "file").map(listDroppedItem);
    enqueueUploads(Promise.all(items).then((lists) => lists.flat()), items.length, event.target.closest?.(".slot")?.id);
  });
}
