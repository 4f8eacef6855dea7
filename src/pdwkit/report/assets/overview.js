// The overview plots: who is on the air, and each feature against time.

// How near a pointer has to be to a pulse, in pixels.
const REACH = 9;

function nearest(plot, [left, top], xKey, yKey) {
  let [best, least] = [null, REACH ** 2];
  for (const i of inView()) {
    const distance =
      (plot.left(positions[xKey][i]) - left) ** 2 + (plot.top(positions[yKey][i]) - top) ** 2;
    if (distance <= least) [best, least] = [i, distance];
  }
  return best;
}

function showTip(lines, event) {
  const tip = byId("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.textContent = lines.join("\n");
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
}

function pulseLines(i) {
  const measured = Object.keys(values).filter((key) => Number.isFinite(values[key][i]));
  return [
    slots[i] === NONE ? "Unassigned" : titleOf(emitters[slots[i]]),
    ...(truth
      ? [truth[i] ? `Truth: ${data.trueNames[truth[i] - 1]}` : "Truth: a false pulse"]
      : []),
    ...measured.map((key) => `${axes[key].title}: ${describe(key, values[key][i])}`),
  ];
}

// Colours repeat, so ids are written at the middle of their pulses wherever there is room.
function labelEmitters(plot, middles) {
  if (choice !== "all" && !chosenEmitter()) return;
  const { context } = plot;
  const taken = [];
  Object.assign(context, {
    textAlign: "left",
    lineWidth: 3,
    lineJoin: "round",
    strokeStyle: "#fff",
    fillStyle: INK,
  });
  for (const emitter of chosenEmitter() ? [chosenEmitter()] : emitters) {
    const [left, top] = [
      plot.left(middles[emitter.slot][0]) + 5,
      plot.top(middles[emitter.slot][1]) - 7,
    ];
    const inside = left > 0 && left < plot.width && top > -8 && top < plot.height;
    if (!inside || taken.some(([x, y]) => Math.abs(x - left) < 18 && Math.abs(y - top) < 11))
      continue;
    taken.push([left, top]);
    const place = [Math.min(left, plot.width - 16), Math.max(top, 7)];
    context.strokeText(emitter.id, ...place);
    context.fillText(emitter.id, ...place);
  }
}

function addScatter(title, xKey, yKey, height, half = false) {
  const middle = (key, { from, to }) =>
    quantile(sortedFinite(positions[key].subarray(from, to)), 0.5);
  const middles =
    xKey !== "t" && emitters.map((emitter) => [middle(xKey, emitter), middle(yKey, emitter)]);
  const plot = new Plot(byId("plots"), {
    title,
    x: axes[xKey],
    y: axes[yKey],
    height,
    half,
    draw() {
      plot.scatter(positions[xKey], positions[yKey], inView(), colours, sizes);
      if (middles) labelEmitters(plot, middles);
    },
    click(place) {
      const i = nearest(plot, place, xKey, yKey);
      if (i !== null && slots[i] !== NONE) choose(`emitter:${slots[i]}`);
    },
    hover(place, event) {
      const i = place && nearest(plot, place, xKey, yKey);
      showTip(i === null ? null : pulseLines(i), event);
    },
  });
  if (xKey !== "t") axes.t.plots.push(plot);
  plots.push(plot);
}

// Call `mark(from, to)` for each stretch in which an emitter was heard. The pulses of a large
// emitter are not all here, so it has a bit for each short time instead.
function eachSpell(emitter, mark) {
  if (!emitter.onAir) {
    for (let i = emitter.from; i < emitter.to; i++) mark(values.t[i], values.t[i]);
    return;
  }
  const bits = (emitter.bits ??= bytes(emitter.onAir));
  const [first, last] = data.onAirSpan;
  const step = (last - first) / (8 * bits.length);
  for (let bin = 0; bin < 8 * bits.length; bin++) {
    if (bits[bin >> 3] & (128 >> (bin & 7))) mark(first + bin * step, first + (bin + 1) * step);
  }
}

function drawLane(plot, emitter, top, height) {
  const { context } = plot;
  let [start, end] = [0, -Infinity];
  const flush = () => end > 0 && context.fillRect(start, top, end - start, height);
  eachSpell(emitter, (from, to) => {
    const [left, right] = [Math.floor(plot.left(from)), Math.floor(plot.left(to)) + 2];
    if (right < 0 || left > plot.width) return;
    if (left > end) {
      flush();
      start = left;
    }
    end = right;
  });
  flush();
}

// Lane n, counted from the top, is at position -n; the last is for unassigned pulses.
function addTimeline() {
  const lanes = [...emitters];
  if (assigned < count)
    lanes.push({ id: "none", slot: NONE, from: assigned, to: count, colour: UNASSIGNED_COLOUR });
  const height = Math.min(lanes.length * Math.min(Math.max(130 / lanes.length, 7), 22), 330);
  const y = new Axis("Emitter", "count", [0.5 - lanes.length, 0.5], { pad: 0 });
  y.ticks = () => {
    const every = Math.ceil((12 * (y.high - y.low)) / height);
    const named = lanes.filter(
      ({ slot }) => -slot > y.low && -slot < y.high && (lanes.length - 1 - slot) % every === 0,
    );
    return { unit: "", ticks: named.map(({ slot, id }) => [-slot, String(id)]) };
  };
  const laneAt = (place) =>
    place && emitters[Math.round(((y.high - y.low) * place[1]) / plot.height - y.high)];
  const plot = new Plot(byId("plots"), {
    title: "On the air",
    x: axes.t,
    y,
    height: Math.round(height) + MARGIN.top + MARGIN.bottom,
    draw() {
      const thickness = Math.max((0.75 * plot.height) / (y.high - y.low), 1);
      const lit = new Uint8Array(NONE + 1);
      for (let n = order.length - 1; n >= 0 && colours[order[n]] !== DIMMED; n--)
        lit[slots[order[n]]] = 1;
      for (const pass of [0, 1]) {
        for (const lane of lanes.filter(({ slot }) => lit[slot] === pass)) {
          plot.context.fillStyle = pass ? lane.colour : "#cfd4dc";
          drawLane(plot, lane, plot.top(-lane.slot) - thickness / 2, thickness);
        }
      }
    },
    click: (place) => laneAt(place) && choose(`emitter:${laneAt(place).slot}`),
    hover: (place, event) =>
      showTip(laneAt(place) && [titleOf(laneAt(place)), laneAt(place).sentence], event),
  });
  plots.push(plot);
}

function addPlots() {
  addTimeline();
  const has = (key) => key in values;
  const pairs = [
    ["pw", "Frequency and width"],
    ["aoa", "Frequency and bearing"],
  ].filter(([key]) => has("rf") && has(key));
  const height = Object.keys(values).length > 3 ? 165 : 260;
  if (has("rf")) addScatter(data.offsets ? "Frequency offset" : "Frequency", "t", "rf", 220);
  for (const [key, title] of pairs) addScatter(title, key, "rf", 250, pairs.length > 1);
  for (const key of ["pa", "pw", "aoa"].filter(has)) addScatter(axes[key].title, "t", key, height);
  if (has("interval"))
    addScatter("Interval since the emitter's last pulse", "t", "interval", height);
}
