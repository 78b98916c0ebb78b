// Shows the step that each slider points at. Without scripts the page lists them all.
for (const slider of document.querySelectorAll(".slider")) {
  const control = slider.querySelector("input");
  const show = () => slider.querySelectorAll(".step").forEach((step, at) => (step.hidden = at !== control.valueAsNumber));
  control.addEventListener("input", show);
  control.hidden = false;
  show();
}
