// Shows one case at a time, with the zoom and its origin synchronized across the case's images.
const CLICK_ZOOM = 4;
const gallery = document.getElementById("gallery");
const caseSelect = document.getElementById("case");
const zoomSlider = document.getElementById("zoom");

function updateGallery() {
  for (const [index, tiles] of [...gallery.children].entries()) {
    tiles.hidden = index !== caseSelect.selectedIndex;
  }
  gallery.style.setProperty("--zoom", zoomSlider.value);
  gallery.classList.toggle("zoomed", zoomSlider.value > 1);
}

/** Moves the zoom origin to the pointer. Returns whether the pointer is over an image. */
function updateZoomOrigin(event) {
  const pane = event.target.closest(".pane");
  if (!pane) return false;
  const bounds = pane.getBoundingClientRect();
  const xPercent = (100 * (event.clientX - bounds.left)) / bounds.width;
  const yPercent = (100 * (event.clientY - bounds.top)) / bounds.height;
  gallery.style.setProperty("--origin", `${xPercent}% ${yPercent}%`);
  return true;
}

gallery.addEventListener("pointermove", updateZoomOrigin);
gallery.addEventListener("click", (event) => {
  if (updateZoomOrigin(event)) zoomSlider.value = zoomSlider.value > 1 ? 1 : CLICK_ZOOM;
  updateGallery();
});
caseSelect.addEventListener("input", updateGallery);
zoomSlider.addEventListener("input", updateGallery);
updateGallery();
