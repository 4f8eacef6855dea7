// Axes: their range, their zoom, and numbers in readable units.

// Each quantity's units, smallest first: the name, its size, and the value from which it is used.
const UNITS = {
  time: [["ns", 1e-3, 0], ["µs", 1, 0.1], ["ms", 1e3, 5e3], ["s", 1e6, 1e6]],
  frequency: [["Hz", 1e-6, 0], ["kHz", 1e-3, 1e-3], ["MHz", 1, 1]],
  level: [["dB", 1, 0]],
  bearing: [["°", 1, 0]],
  count: [["", 1, 0]],
};
// A clock that shows a long stretch reads better in these.
const LONG_TIMES = [["min", 6e7, 1.2e9], ["h", 3.6e9, 1.08e10]];
// Sizes that differ by more than this go on a logarithmic axis.
const LOG_RATIO = 20;
// Zooming stops before the ticks run out of digits.
const FINEST_ZOOM = 1e-11;

function unitFor(quantity, size) {
  const units = UNITS[quantity];
  return size ? units.findLast((unit) => size >= unit[2]) : units.find((unit) => unit[1] === 1);
}

function withUnit(quantity, value, digits = 5) {
  const [name, size] = unitFor(quantity, Math.abs(value));
  return `${Number((value / size).toPrecision(digits))}${name === "°" ? "" : " "}${name}`;
}

function sortedFinite(values) {
  return Float64Array.from(values).filter(Number.isFinite).sort();
}

function quantile(sorted, share) {
  return sorted[Math.round(share * (sorted.length - 1))];
}

// The range of some values, less `trim` of them at each end; nothing if none is finite.
function extent(values, trim = 0) {
  const sorted = sortedFinite(values);
  return sorted.length ? [quantile(sorted, trim), quantile(sorted, 1 - trim)] : [];
}

// One quantity along one or more plots. `low` and `high` are positions: logarithms if `log`.
class Axis {
  constructor(title, quantity, range, { mayLog = false, pad = 0.04, shown = (v) => v } = {}) {
    Object.assign(this, { title, quantity, pad, shown, plots: [] });
    this.log = mayLog && range[0] > 0 && range[1] / range[0] > LOG_RATIO;
    this.show(range.length ? range : [0, 1]);
    this.home = [this.low, this.high];
  }

  position(value) {
    return this.log ? Math.log10(value) : value;
  }

  value(position) {
    return this.log ? 10 ** position : position;
  }

  get zoomed() {
    return this.low !== this.home[0] || this.high !== this.home[1];
  }

  set(low, high) {
    if (!(high - low > FINEST_ZOOM * Math.max(Math.abs(low), Math.abs(high), 1))) return;
    [this.low, this.high] = [low, high];
    this.plots.forEach((plot) => plot.invalidate());
  }

  // Show a range of values with a margin.
  show(range) {
    const [low, high] = range.map((value) => this.position(value));
    const size = Math.max(Math.abs(low), Math.abs(high));
    const margin = high - low > 1e-9 * size ? (high - low) * this.pad : size * 0.01 || 1;
    this.set(low - margin, high + margin);
  }

  reset() {
    this.set(...this.home);
  }

  // Scale by `factor` around the place `at` (0 to 1), then move by `shift` of the range.
  zoom(factor, at = 0.5, shift = 0) {
    const [first, last] = this.home;
    const span = (this.high - this.low) * factor;
    if (factor > 1 && span >= last - first) return this.reset();
    const wanted = this.low + (this.high - this.low) * at + span * (shift - at);
    const low = Math.max(Math.min(wanted, Math.max(last, this.high) - span), Math.min(first, this.low));
    this.set(low, low + span);
  }

  // The unit's name, and about `count` ticks as [position, text].
  ticks(count) {
    const [low, high] = [this.value(this.low), this.value(this.high)];
    if (this.log && high / low > 10) return this.logTicks(count);
    const long = this.title === "Time" && LONG_TIMES.findLast((unit) => high - low >= unit[2]);
    const [unit, size] = long || unitFor(this.quantity, Math.max(Math.abs(low), Math.abs(high)));
    const rough = Math.max((high - low) / size / count, this.quantity === "count" ? 1 : 0);
    const decade = 10 ** Math.floor(Math.log10(rough));
    const degrees = this.quantity === "bearing" && ([20, 30, 45].find((step) => step >= rough) ?? 90);
    const step = (rough > 10 && degrees) || [1, 2, 5, 10].find((n) => n * decade >= rough * 0.8) * decade;
    const decimals = Math.min(Math.max(-Math.floor(Math.log10(step) + 1e-9), 0), 20);
    const first = Math.ceil(low / size / step);
    const values = Array.from({ length: Math.floor(high / size / step) - first + 1 }, (_, n) => (first + n) * step);
    return { unit, ticks: values.map((v) => [this.position(v * size), this.shown(v + 0).toFixed(decimals)]) };
  }

  logTicks(count) {
    const decades = this.high - this.low;
    const [unit, size] = unitFor(this.quantity, 10 ** (this.low + decades / 4));
    const steps = decades * 3 <= count * 1.3 ? [1, 2, 5] : decades * 2 <= count * 1.3 ? [1, 3] : [1];
    const ticks = [];
    for (let power = Math.floor(this.low); power <= this.high; power += Math.ceil(decades / count / 1.5)) {
      for (const step of steps) {
        const position = power + Math.log10(step);
        const text = String(Number(((step * 10 ** power) / size).toPrecision(1)));
        if (position >= this.low && position <= this.high) ticks.push([position, text]);
      }
    }
    return { unit, ticks };
  }
}
