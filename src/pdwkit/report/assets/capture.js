// The data that the page holds, unpacked, and an axis for each quantity.

const data = JSON.parse(document.getElementById("data").textContent);
const emitters = data.emitters;
// A pulse's slot is its emitter's place in `emitters`, or this.
const NONE = emitters.length;

// From Okabe and Ito's and Paul Tol's schemes for colour-blind readers, less the pale and the grey.
const PALETTE = [
  "#0072b2",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#332288",
  "#d55e00",
  "#56b4e9",
  "#882255",
  "#999933",
];
const UNASSIGNED_COLOUR = "#a4abb5";
// Bearings are cut open at their widest gap if it is at least this many degrees.
const BEARING_GAP = 60;

function bytes(text) {
  const binary = atob(text);
  const unpacked = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) unpacked[i] = binary.charCodeAt(i);
  return unpacked;
}

function times(text) {
  return new Float64Array(bytes(text).buffer);
}

function unpack(packed) {
  return (
    packed &&
    Float64Array.from(new Float32Array(bytes(packed[1]).buffer)).map((offset) => packed[0] + offset)
  );
}

const values = { t: times(data.t) };
for (const [key, packed] of Object.entries(data.columns)) if (packed) values[key] = unpack(packed);
const count = values.t.length;
const assigned = data.starts[NONE];
const truth = data.truth && new Int32Array(bytes(data.truth).buffer);
const slots = new Int32Array(count);
for (let slot = 0; slot <= NONE; slot++) slots.fill(slot, data.starts[slot], data.starts[slot + 1]);

// Colours come round again, so they are dealt in order of frequency: neighbours differ.
emitters.forEach((emitter, slot) =>
  Object.assign(emitter, { slot, from: data.starts[slot], to: data.starts[slot + 1] }),
);
[...emitters]
  .sort((a, b) => a.rf - b.rf)
  .forEach((emitter, n) => (emitter.colour = PALETTE[n % PALETTE.length]));

function titleOf(emitter) {
  return `Emitter ${emitter.id}${emitter.name === null ? "" : `: ${emitter.name}`}`;
}

function wrapped(degrees, from) {
  return from + ((((degrees - from) % 360) + 360) % 360);
}

// Emitters around north would be torn between the two ends of an axis from 0 to 360.
function bearingCut(bearings) {
  const sorted = sortedFinite(bearings.map((bearing) => wrapped(bearing, 0)));
  let [widest, cut] = [BEARING_GAP, null];
  sorted.forEach((bearing, i) => {
    const gap = (sorted[i + 1] ?? sorted[0] + 360) - bearing;
    if (gap > widest) [widest, cut] = [gap, bearing + gap / 2];
  });
  return cut;
}

// An emitter's own bearings, moved by whole turns so that they lie together.
function together(bearings) {
  const cut = bearingCut(bearings);
  return cut === null ? bearings : bearings.map((bearing) => wrapped(bearing, cut));
}

const firstBearing = values.aoa?.some((bearing) => bearing < 0) ? -180 : 0;
const shownBearing = (bearing) => wrapped(bearing, firstBearing);
if (values.aoa) {
  const cut = bearingCut(values.aoa.subarray(0, assigned)) ?? firstBearing;
  values.aoa = values.aoa.map((bearing) => wrapped(bearing, cut));
}

// A few wild unassigned pulses, or silences, must not squeeze every emitter into a line.
function fullRange(key) {
  const emitted = extent(values[key].subarray(0, assigned), key === "interval" ? 0.0005 : 0);
  return extent([...emitted, ...extent(values[key].subarray(assigned), key === "t" ? 0 : 0.002)]);
}

const QUANTITIES = {
  t: ["Time", "time", { pad: 0.005 }],
  rf: [data.offsets ? "Offset" : "Frequency", "frequency"],
  pw: ["Width", "time", { mayLog: true }],
  pa: ["Amplitude", "level"],
  aoa: ["Bearing", "bearing", { shown: shownBearing }],
  interval: ["Interval", "time", { mayLog: true }],
};

function axisFor(key, range) {
  const [title, quantity, options] = QUANTITIES[key];
  return new Axis(title, quantity, range, options);
}

function describe(key, value, digits = { t: 9, rf: 7, pa: 3, aoa: 4 }[key]) {
  if (key === "t" && value >= CLOCK_FROM) return clockTime(value / 1e6, 6);
  return withUnit(QUANTITIES[key][1], key === "aoa" ? shownBearing(value) : value, digits);
}

// Two pulses with one time stamp have no place on a logarithmic axis.
if (values.interval)
  values.interval = values.interval.map((interval) => (interval > 0 ? interval : NaN));
const axes = {};
const positions = {};
for (const key of Object.keys(values)) {
  axes[key] = axisFor(key, fullRange(key));
  positions[key] = axes[key].log ? values[key].map(Math.log10) : values[key];
}
