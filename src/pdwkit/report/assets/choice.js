// The choice of pulses that everything on the page follows, and how each pulse is painted.

const byId = (id) => document.getElementById(id);
const DIMMED = pixel("#dde1e7");
// An emitter with fewer pulses in view than each of these gets dots a pixel larger.
const SPARSE = [4000, 400, 40];

// The choice is "all", "unassigned", "emitter:SLOT" or "true:CODE".
let choice = "all";
let isChosen = () => true;
let order = new Uint32Array(0);
const colours = new Uint32Array(count);
const sizes = new Uint8Array(count);
const plots = [];

function chosenEmitter() {
  return choice.startsWith("emitter:") ? emitters[choice.slice(8)] : null;
}

function choose(wanted) {
  choice = wanted;
  const [kind, text] = choice.split(":");
  const number = Number(text);
  isChosen = {
    all: () => true,
    unassigned: (i) => slots[i] === NONE,
    emitter: (i) => slots[i] === number,
    true: (i) => truth[i] === number,
  }[kind];
  byId("choice").value = choice;
  byId("unassigned").ariaPressed = kind === "unassigned";
  byId("fit").disabled = kind === "all";
  for (const row of document.querySelectorAll("tr[data-choice]")) {
    row.ariaCurrent = row.dataset.choice === choice;
    if (row.dataset.choice === choice) reveal(row);
  }
  recolour();
  const shown = kind === "true" ? holderOfMost() : chosenEmitter();
  if (shown) showDetail(byId("detail"), shown);
}

// The emitter that holds most of the chosen pulses, allowing for how far each was thinned.
function holderOfMost() {
  const held = emitters.map(() => 0);
  for (const { slot, from, to, pulses } of emitters) {
    for (let i = from; i < to; i++) if (isChosen(i)) held[slot] += pulses / (to - from);
  }
  return emitters.reduce(
    (best, emitter) => (held[emitter.slot] > (held[best?.slot] ?? 0) ? emitter : best),
    null,
  );
}

// Set each pulse's colour and the order of painting: the chosen last, and small emitters over large.
function recolour() {
  const alone = choice === "unassigned" || !emitters.length;
  const byTruth = byId("by-truth")?.checked;
  const palette = PALETTE.map(pixel);
  const grey = pixel((choice === "all" && !alone) || byTruth ? UNASSIGNED_COLOUR : INK);
  const [behind, front] = [[], []];
  for (const slot of [
    NONE,
    ...[...emitters].sort((a, b) => b.pulses - a.pulses).map((emitter) => emitter.slot),
  ]) {
    const own = slot === NONE ? grey : pixel(emitters[slot].colour);
    for (let i = data.starts[slot]; i < data.starts[slot + 1]; i++) {
      if (isChosen(i)) {
        colours[i] = !byTruth ? own : truth[i] ? palette[truth[i] % palette.length] : grey;
        front.push(i);
      } else if (!alone) {
        colours[i] = DIMMED;
        behind.push(i);
      }
    }
  }
  order = Uint32Array.from(behind.concat(front));
  cachedView = null;
  plots.forEach((plot) => plot.invalidate());
}

// The pulses within the time in view, in painting order. All the plots share one list.
let cachedView = null;
function inView() {
  const { low, high } = axes.t;
  if (cachedView?.low === low && cachedView.high === high) return cachedView.pulses;
  const [t, kept, perSlot] = [values.t, new Uint32Array(order.length), new Int32Array(NONE + 1)];
  let total = 0;
  for (let n = 0; n < order.length; n++) {
    const i = order[n];
    if (t[i] < low || t[i] > high) continue;
    kept[total++] = i;
    perSlot[slots[i]]++;
  }
  const pulses = kept.subarray(0, total);
  const least = total > 20000 ? 1 : 2;
  const sizeOf = perSlot.map((n) =>
    Math.max(1 + SPARSE.filter((limit) => n < limit).length, least),
  );
  if (choice === "all" && emitters.length) sizeOf[NONE] = least;
  const extra = choice === "all" ? 0 : 2;
  for (let n = 0; n < total; n++) {
    const i = pulses[n];
    sizes[i] = colours[i] === DIMMED ? least : Math.max(sizeOf[slots[i]], extra);
  }
  cachedView = { low, high, pulses };
  return pulses;
}
