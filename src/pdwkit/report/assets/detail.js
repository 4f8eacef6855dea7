// The panel for one emitter: its sentence, its pattern over its pulses, its figures, its candidates.

// The first view of a run holds this many pulses, or this many cycles of its pattern.
const FIRST_VIEW_PULSES = 70;
const FIRST_VIEW_CYCLES = 2.5;
// An interval this many times the usual is a silence, across which no line is drawn.
const SILENCE = 12;
const LEAST_PASS = 7;
const HISTOGRAM_BINS = 120;

function showDetail(panel, emitter, modeNumber = 0) {
  const swatch = element("i");
  swatch.style.background = emitter.colour;
  const mode = emitter.modes[modeNumber];
  const plots = element("div", { className: "plots" });
  panel.replaceChildren(
    element("h2", {}, swatch, titleOf(emitter)),
    element("p", { className: "sentence" }, mode.sentence),
    ...modeChooser(panel, emitter, modeNumber),
    ...candidates(emitter.identity),
    plots,
    element("h3", {}, "Measured"),
    element(
      "dl",
      {},
      ...mode.facts.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]),
    ),
    ...statistics(emitter),
  );
  plotRun(plots, emitter, mode);
  if (values.pa) plotScan(plots, emitter);
}

function modeChooser(panel, emitter, modeNumber) {
  if (emitter.modes.length < 2) return [];
  const options = emitter.modes.map(
    (mode, n) => new Option(`Mode ${n + 1} of ${emitter.modes.length}: ${mode.sentence}`),
  );
  const chooser = element("select", { ariaLabel: "Mode" }, ...options);
  chooser.selectedIndex = modeNumber;
  chooser.addEventListener("change", () => {
    showDetail(panel, emitter, chooser.selectedIndex);
    panel.querySelector("select").focus();
  });
  return [element("p", {}, chooser)];
}

function smallTable(className, header, rows) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const table = element(
    "table",
    { className },
    row("th", header),
    ...rows.map((cells) => row("td", cells)),
  );
  return element("div", { className: "sideways" }, table);
}

function candidates(identity) {
  if (!identity) return [];
  const verdict = { known: "known", ambiguous: "ambiguous", unknown: "new, as no entry fits" };
  const rows = (identity.nearest ? [identity.nearest] : identity.candidates).map((c) => [
    c.mode ? `${c.name} (${c.mode})` : c.name,
    c.score.toFixed(2),
    c.agrees.join(", ") || "-",
    c.disagrees.join(", ") || "-",
  ]);
  const table = rows.length
    ? smallTable(
        "candidates",
        [identity.nearest ? "Nearest entry" : "Candidate", "Score", "Agrees", "Disagrees"],
        rows,
      )
    : "";
  return [element("h3", {}, `Library: ${verdict[identity.status]}`), element("p", {}, table)];
}

function statistics(emitter) {
  const rows = ["rf", "pw", "pa", "aoa", "interval"].flatMap((key) => {
    const own = values[key]?.subarray(emitter.from, emitter.to) ?? [];
    const sorted = sortedFinite(key === "aoa" ? together(own) : own);
    if (!sorted.length) return [];
    const mean = sorted.reduce((sum, value) => sum + value, 0) / sorted.length;
    const spread = Math.sqrt(
      sorted.reduce((sum, value) => sum + (value - mean) ** 2, 0) / sorted.length,
    );
    const [title, quantity] = QUANTITIES[key];
    const places = [0, 0.5, 1].map((share) =>
      describe(key, quantile(sorted, share), { rf: 6, pa: 3 }[key] ?? 4),
    );
    return [[title, ...places, withUnit(quantity, spread < 1e-9 * Math.abs(mean) ? 0 : spread, 2)]];
  });
  const drawn = emitter.to - emitter.from;
  const which =
    drawn < emitter.pulses ? `the ${drawn.toLocaleString("en")} pulses drawn` : "all its pulses";
  return rows.length
    ? [
        element("h3", {}, `Over ${which}`),
        smallTable("", ["", "Least", "Median", "Most", "Std dev"], rows),
      ]
    : [];
}

// The most pulses that were heard between two silences.
function longestPass(intervals, usual) {
  let [longest, length] = [0, 0];
  for (const interval of intervals) {
    length = interval < SILENCE * usual ? length + 1 : 1;
    longest = Math.max(longest, length);
  }
  return longest;
}

// The shortest stretch of time that holds `length` pulses, which avoids the gaps of a beam.
function densest(t, length) {
  const last = Math.min(length, t.length) - 1;
  let best = 0;
  for (let i = 0; i + last < t.length; i++)
    if (t[i + last] - t[i] < 0.8 * (t[best + last] - t[best])) best = i;
  return [t[best], t[best + last]];
}

function plotRun(parent, emitter, mode) {
  const t = times(mode.t);
  if (t.length < 2) return;
  const intervals = t.map((time, i) => time - t[i - 1]);
  const usual = quantile(sortedFinite(intervals), 0.5);
  const clock = axisFor("t", extent(t));
  const wanted = Math.round(Math.max(FIRST_VIEW_PULSES, FIRST_VIEW_CYCLES * mode.cycle));
  // A burst that is one cycle needs its pause in view. Two passes of a beam would be two lines.
  const pass = longestPass(intervals, usual);
  clock.show(densest(t, pass > Math.max(LEAST_PASS, mode.cycle) ? Math.min(wanted, pass) : wanted));
  const joined = (i) => intervals[i] < SILENCE * usual;

  const overlay = (key, measured, fit, guides, trim) => {
    const model = [...extent(fit ?? []), ...guides];
    const y = axisFor(key, extent([...extent(measured, trim), ...model]));
    // The double intervals of lost pulses would flatten the pattern, so they start off scale.
    const fitting = guides.length
      ? []
      : extent(
          measured.filter((_, i) => Number.isFinite(fit?.[i])),
          0.01,
        );
    if (model.length) {
      y.show(extent([...model, ...fitting]));
      y.zoom(1.25);
    }
    new Plot(parent, {
      title: y.title,
      note: model.length
        ? "dots: pulses; line: fitted pattern; arrows: off scale"
        : "no pattern was fitted",
      x: clock,
      y,
      height: 150,
      draw(plot) {
        if (fit) plot.line(t, fit, { joined });
        for (const guide of guides) plot.line([t[0], t.at(-1)], [guide, guide], { dash: [4, 3] });
        plot.dots(t, measured, emitter.colour, 2.4);
      },
    });
  };
  overlay("interval", intervals, unpack(mode.fittedInterval), mode.intervalBand ?? [], 0.03);
  const fittedRf = unpack(mode.fittedRf);
  if (mode.rf)
    overlay(
      "rf",
      unpack(mode.rf),
      fittedRf,
      mode.rfBand ?? (fittedRf ? [] : (mode.rfLevels ?? [])),
      0.002,
    );
  plotHistogram(parent, emitter, intervals, axisFor("interval", extent(intervals, 0.01)));
}

function plotHistogram(parent, emitter, intervals, x) {
  const binned = () => {
    const bins = new Array(HISTOGRAM_BINS).fill(0);
    for (const interval of intervals) {
      const bin = Math.floor(((x.position(interval) - x.low) / (x.high - x.low)) * HISTOGRAM_BINS);
      if (bin >= 0 && bin < HISTOGRAM_BINS) bins[bin]++;
    }
    return bins;
  };
  const most = Math.max(...binned(), 1);
  new Plot(parent, {
    title: "Interval histogram",
    note: `of ${intervals.length.toLocaleString("en")} consecutive pulses`,
    x,
    y: new Axis("Intervals", "count", [0, most * 1.05], { pad: 0 }),
    height: 120,
    draw(plot) {
      const width = plot.width / HISTOGRAM_BINS;
      plot.context.fillStyle = emitter.colour;
      binned().forEach(
        (n, bin) =>
          n &&
          plot.context.fillRect(
            bin * width,
            Math.min(plot.top(n), plot.height - 2),
            width,
            plot.height,
          ),
      );
    },
  });
}

function plotScan(parent, emitter) {
  const own = (key) =>
    emitter.scan ? unpack(emitter.scan[key]) : values[key].subarray(emitter.from, emitter.to);
  const [t, pa] = [own("t"), own("pa")];
  if (!pa?.some(Number.isFinite)) return;
  const x = axisFor("t", extent(t));
  if (emitter.scanPeriod) x.show([t[0], Math.min(t[0] + 5 * emitter.scanPeriod, t.at(-1))]);
  new Plot(parent, {
    title: "Beam",
    note: emitter.scanPeriod
      ? `one turn in ${withUnit("time", emitter.scanPeriod, 3)}`
      : "no scan period was measured",
    x,
    y: axisFor("pa", extent(pa)),
    height: 130,
    draw: (plot) => plot.dots(t, pa, emitter.colour, t.length > 300 ? 1.2 : 2),
  });
}
