// The page's controls, and its start.

function fitToChoice() {
  const chosen = order.filter(isChosen);
  for (const [key, axis] of Object.entries(axes)) {
    const range = extent(
      Float64Array.from(chosen, (i) => values[key][i]),
      key === "t" ? 0 : 0.002,
    );
    if (range.length) axis.show(range);
    if (range.length && key !== "t") axis.zoom(1.3);
  }
}

function connectControls() {
  const options = new DocumentFragment();
  options.append(new Option("All pulses", "all"));
  options.append(
    new Option(`Unassigned: ${data.unassigned.toLocaleString("en")} pulses`, "unassigned"),
  );
  for (const e of emitters)
    options.append(new Option(`${titleOf(e)} – ${e.sentence}`, `emitter:${e.slot}`));
  data.trueNames.forEach((name, n) =>
    options.append(new Option(`True emitter ${name}`, `true:${n + 1}`)),
  );
  byId("choice").append(options);
  const toggle = (wanted) => choose(wanted === choice ? "all" : wanted);
  const actions = {
    unassigned: () => toggle("unassigned"),
    earlier: () => axes.t.zoom(1, 0, -0.4),
    later: () => axes.t.zoom(1, 0, 0.4),
    "zoom-in": () => axes.t.zoom(0.5),
    "zoom-out": () => axes.t.zoom(2),
    fit: fitToChoice,
    reset: () => plots.forEach((plot) => plot.reset()),
  };
  for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
  byId("choice").addEventListener("change", ({ target }) => choose(target.value));
  byId("by-truth")?.addEventListener("change", recolour);
  addEventListener(
    "keydown",
    ({ key, target }) => key === "Escape" && target.id !== "search" && choose("all"),
  );
  for (const table of document.querySelectorAll(".scroller table")) {
    makeSortable(table);
    table.tBodies[0].addEventListener("click", ({ target }) =>
      toggle(target.closest("tr").dataset.choice),
    );
  }
}

connectControls();
addPlots();
choose("all");
if (emitters.length) {
  byId("emitters")
    .querySelectorAll("i")
    .forEach((swatch, slot) => (swatch.style.background = emitters[slot].colour));
  makeSearchable(byId("emitters"), byId("search"), byId("matching"));
  showDetail(byId("detail"), emitters[0]);
}
