// Axes: their range, their zoom, and numbers in readable units.

// Each quantity's units, smallest first: the name, its size, and the value from which it is used.
const UNITS = {
  time: [
    ["ns", 1e-3, 0],
    ["µs", 1, 0.1],
    ["ms", 1e3, 1e3],
    ["s", 1e6, 1e6],
  ],
  frequency: [
    ["Hz", 1e-6, 0],
    ["kHz", 1e-3, 1e-3],
    ["MHz", 1, 1],
  ],
  level: [["dB", 1, 0]],
  bearing: [["°", 1, 0]],
  count: [["", 1, 0]],
};
// From this time on, in µs, a time axis reads as a clock, with ticks one of these seconds apart.
const CLOCK_FROM = 6e8;
const CLOCK_STEPS = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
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

function clockTime(seconds, decimals) {
  const rounded = Math.abs(Number(seconds.toFixed(decimals)));
  const minutes = String(Math.floor(rounded / 60) % 60).padStart(2, "0");
  const rest = (100 + (rounded % 60)).toFixed(decimals).slice(1);
  return `${seconds < 0 ? "-" : ""}${Math.floor(rounded / 3600)}:${minutes}:${rest}`;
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
    Object.assign(this, { title, quantity, pad, shown, isTime: title === "Time", plots: [] });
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
    const low = Math.max(
      Math.min(wanted, Math.max(last, this.high) - span),
      Math.min(first, this.low),
    );
    this.set(low, low + span);
  }

  // The unit's name, and about `count` ticks as [position, text].
  ticks(count) {
    const [low, high] = [this.value(this.low), this.value(this.high)];
    if (this.log && high / low > 10) return this.logTicks(count);
    const largest = Math.max(Math.abs(low), Math.abs(high));
    const clock = this.isTime && largest >= CLOCK_FROM;
    const [unit, size] = clock
      ? ["h:mm:ss elapsed", 1e6]
      : unitFor(this.quantity, this.quantity === "time" ? largest / 2 : largest);
    const rough = Math.max((high - low) / size / count, this.quantity === "count" ? 1 : 0);
    const decade = 10 ** Math.floor(Math.log10(rough));
    const natural = clock ? CLOCK_STEPS : this.quantity === "bearing" ? [15, 30, 45, 90, 180] : [];
    const usual = [1, 2, 5, 10].map((n) => n * decade);
    const step = [...(rough > 12 ? natural : []), ...usual].find((each) => each >= rough * 0.75);
    const decimals = Math.min(Math.max(-Math.floor(Math.log10(step) + 1e-9), 0), 20);
    const first = Math.ceil(low / size / step);
    const values = Array.from(
      { length: Math.floor(high / size / step) - first + 1 },
      (_, n) => (first + n) * step,
    );
    const text = (value) =>
      clock ? clockTime(value, decimals) : this.shown(value).toFixed(decimals);
    return { unit, ticks: values.map((value) => [this.position(value * size), text(value)]) };
  }

  // These span several units, so each names its own.
  logTicks(count) {
    const decades = this.high - this.low;
    const steps =
      decades * 3 <= count * 1.3 ? [1, 2, 5] : decades * 2 <= count * 1.3 ? [1, 3] : [1];
    const ticks = [];
    for (
      let power = Math.floor(this.low);
      power <= this.high;
      power += Math.ceil(decades / count / 1.5)
    ) {
      for (const step of steps) {
        const position = power + Math.log10(step);
        const text = withUnit(this.quantity, step * 10 ** power, 1);
        if (position >= this.low && position <= this.high) ticks.push([position, text]);
      }
    }
    return { unit: "", ticks };
  }
}
