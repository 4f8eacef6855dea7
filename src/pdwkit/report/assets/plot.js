// A canvas with two axes, which zooms by mouse, touch and keyboard.

const INK = "#1b2430";
const QUIET = "#566170";
const GRID = "#e9ecf0";
const FONT = "11px system-ui, sans-serif";
const MARGIN = { left: 62, right: 10, top: 4, bottom: 32 };
// A pointer that moves less than this many pixels has clicked, not dragged.
const DRAG_PIXELS = 6;

// An element with properties and children. Text is always added as text.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== null && child !== undefined));
  return made;
}

// "#rrggbb" as one pixel of an ImageData.
function pixel(colour) {
  const rgb = parseInt(colour.slice(1), 16);
  return (0xff000000 | ((rgb & 255) << 16) | (rgb & 0xff00) | (rgb >> 16)) >>> 0;
}

// Plots by their canvas.
const plotOf = new WeakMap();
const resizes = new ResizeObserver((entries) =>
  entries.forEach(({ target }) => plotOf.get(target).invalidate()),
);

class Plot {
  // `draw(plot)` paints the data. `click(place)` and `hover(place, event)` follow the pointer.
  constructor(parent, { title, note, x, y, height, half = false, draw, click, hover }) {
    Object.assign(this, { x, y, paint: draw, click, hover, pending: false });
    this.canvas = element("canvas", { tabIndex: 0, role: "img", ariaLabel: title });
    this.canvas.style.height = `${height}px`;
    this.box = element("div", { className: "box", hidden: true });
    const caption = element("figcaption", {}, title, note && element("span", {}, ` ${note}`));
    const frame = element("div", { className: "frame" }, this.canvas, this.box);
    parent.append(element("figure", { className: half ? "half" : "" }, caption, frame));
    // Pixels are set one by one, so a canvas in main memory saves a trip to the graphics card.
    this.context = this.canvas.getContext("2d", { willReadFrequently: true });
    this.layer = element("canvas");
    x.plots.push(this);
    y.plots.push(this);
    plotOf.set(this.canvas, this);
    resizes.observe(this.canvas);
    this.listen();
  }

  // Draw once in the next frame, however many things change before it.
  invalidate() {
    if (this.pending) return;
    this.pending = true;
    requestAnimationFrame(() => {
      this.pending = false;
      if (this.canvas.isConnected) this.draw();
      else resizes.unobserve(this.canvas);
    });
  }

  reset() {
    this.x.reset();
    this.y.reset();
  }

  // Scale around a place, in shares of the width and the height. Along time, only time is scaled.
  zoom(factor, across = 0.5, up = 0.5) {
    this.x.zoom(factor, across);
    if (!this.x.isTime) this.y.zoom(factor, up);
  }

  left(position) {
    return ((position - this.x.low) / (this.x.high - this.x.low)) * this.width;
  }

  top(position) {
    return ((this.y.high - position) / (this.y.high - this.y.low)) * this.height;
  }

  draw() {
    const { canvas, context } = this;
    const [outerWidth, outerHeight] = [canvas.clientWidth, parseInt(canvas.style.height)];
    this.ratio = Math.min(devicePixelRatio, 2);
    this.width = outerWidth - MARGIN.left - MARGIN.right;
    this.height = outerHeight - MARGIN.top - MARGIN.bottom;
    if (this.width < 1) return;
    canvas.width = Math.round(outerWidth * this.ratio);
    canvas.height = Math.round(outerHeight * this.ratio);
    context.scale(this.ratio, this.ratio);
    context.translate(MARGIN.left, MARGIN.top);
    context.font = FONT;
    context.textBaseline = "middle";
    this.drawAxes();
    context.save();
    context.beginPath();
    context.rect(0, 0, this.width, this.height);
    context.clip();
    this.paint(this);
    context.restore();
    context.strokeStyle = "#aab3bf";
    context.strokeRect(0.5, 0.5, this.width - 1, this.height - 1);
  }

  drawAxes() {
    const { context, width, height } = this;
    const across = this.x.ticks(Math.max(width / 90, 2.5));
    const up = this.y.ticks(Math.max(height / 28, 3));
    const write = (text, left, top, align, room) => {
      context.fillStyle = QUIET;
      context.textAlign = align;
      context.fillText(text, left, top, room);
    };
    const titled = (axis, unit) => (unit ? `${axis.title}, ${unit}` : axis.title);
    for (const [position, text] of across.ticks) {
      const left = Math.round(this.left(position));
      context.fillStyle = GRID;
      context.fillRect(left, 0, 1, height);
      const half = context.measureText(text).width / 2;
      write(text, Math.min(left, width + MARGIN.right - half), height + 10, "center");
    }
    for (const [position, text] of up.ticks) {
      const top = Math.round(this.top(position));
      context.fillStyle = GRID;
      context.fillRect(0, top, width, 1);
      write(text, -5, top, "right", MARGIN.left - 19);
    }
    write(titled(this.x, across.unit), width / 2, height + 24, "center");
    context.save();
    context.rotate(-Math.PI / 2);
    write(titled(this.y, up.unit), -height / 2, 7 - MARGIN.left, "center", height + 8);
    context.restore();
  }

  // Paint the points `order` of `xs` and `ys`, given as positions. Setting pixels directly keeps
  // 100,000 points at a few milliseconds, which canvas calls do not.
  scatter(xs, ys, order, colours, sizes) {
    const [width, height] = [
      Math.round(this.width * this.ratio),
      Math.round(this.height * this.ratio),
    ];
    if (this.image?.width !== width || this.image.height !== height) {
      this.image = new ImageData(width, height);
      Object.assign(this.layer, { width, height });
    }
    const pixels = new Uint32Array(this.image.data.buffer).fill(0);
    const [x0, y0, ratio] = [this.x.low, this.y.high, this.ratio];
    const [kx, ky] = [width / (this.x.high - x0), height / (y0 - this.y.low)];
    for (let n = 0; n < order.length; n++) {
      const i = order[n];
      const px = (xs[i] - x0) * kx;
      const py = (y0 - ys[i]) * ky;
      if (!(px >= 0 && px < width && py >= 0 && py < height)) continue;
      const size = (sizes[i] * ratio + 0.5) | 0;
      const left = Math.max(Math.min(px - size / 2 + 0.5, width - size), 0) | 0;
      const top = Math.max(Math.min(py - size / 2 + 0.5, height - size), 0) | 0;
      for (let row = top * width + left, rows = size; rows--; row += width) {
        for (let k = 0; k < size; k++) pixels[row + k] = colours[i];
      }
    }
    this.layer.getContext("2d", { willReadFrequently: true }).putImageData(this.image, 0, 0);
    this.context.drawImage(this.layer, 0, 0, this.width, this.height);
  }

  // Paint a few values as dots; one that is above or below the view as an arrow at the edge.
  dots(xs, ys, colour, radius = 2) {
    this.context.fillStyle = colour;
    this.context.beginPath();
    xs.forEach((x, i) => {
      const [left, top] = [this.left(this.x.position(x)), this.top(this.y.position(ys[i]))];
      if (!(left >= 0 && left <= this.width && Number.isFinite(top))) return;
      const edge = Math.min(Math.max(top, 1), this.height - 1);
      this.context.moveTo(left, edge);
      if (top >= 0 && top <= this.height)
        return this.context.arc(left, top, radius, 0, 2 * Math.PI);
      for (const side of [-3, 3])
        this.context.lineTo(left + side, edge + 5 * Math.sign(edge - top));
    });
    this.context.fill();
  }

  // Join values with a line, which breaks where one is missing or `joined(i)` is false.
  line(xs, ys, { joined = () => true, dash = [] } = {}) {
    const { context } = this;
    context.beginPath();
    let open = false;
    xs.forEach((x, i) => {
      const [left, top] = [this.left(this.x.position(x)), this.top(this.y.position(ys[i]))];
      if (Number.isFinite(top)) context[open && joined(i) ? "lineTo" : "moveTo"](left, top);
      open = Number.isFinite(top);
    });
    Object.assign(context, { strokeStyle: QUIET, lineWidth: 1 });
    context.setLineDash(dash);
    context.stroke();
  }

  // Where a pointer is, in pixels from the corner of the data.
  place(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [event.clientX - left - MARGIN.left, event.clientY - top - MARGIN.top];
  }

  listen() {
    const { canvas, x, y } = this;
    let drag = null;
    const end = () => {
      drag = null;
      this.box.hidden = true;
    };
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      drag = { from: this.place(event), moves: event.shiftKey, moved: false };
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      const to = this.place(event);
      this.hover?.(drag || event.pointerType === "touch" ? null : to, event);
      if (!drag) return;
      drag.moved ||= Math.hypot(to[0] - drag.from[0], to[1] - drag.from[1]) > DRAG_PIXELS;
      if (drag.moves) {
        x.zoom(1, 0, (drag.from[0] - to[0]) / this.width);
        y.zoom(1, 0, (to[1] - drag.from[1]) / this.height);
        drag.from = to;
        drag.moved = true;
      } else if (drag.moved) {
        const [left, right, top, bottom] = this.dragged(drag.from, to);
        const edges = {
          left: left + MARGIN.left,
          top: top + MARGIN.top,
          width: right - left,
          height: bottom - top,
        };
        for (const [key, value] of Object.entries(edges)) this.box.style[key] = `${value}px`;
        this.box.hidden = false;
      }
    });
    canvas.addEventListener("pointerup", (event) => {
      if (drag && !drag.moved) this.click?.(this.place(event));
      else if (drag?.moved && !drag.moves) {
        const [left, right, top, bottom] = this.dragged(drag.from, this.place(event));
        const along = (axis, share) => axis.low + (axis.high - axis.low) * share;
        if (right - left < this.width)
          x.set(along(x, left / this.width), along(x, right / this.width));
        if (bottom - top < this.height)
          y.set(along(y, 1 - bottom / this.height), along(y, 1 - top / this.height));
      }
      end();
    });
    canvas.addEventListener("pointercancel", end);
    canvas.addEventListener("pointerleave", () => this.hover?.(null));
    canvas.addEventListener("dblclick", () => this.reset());
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.addEventListener("keydown", (event) => this.key(event));
  }

  // The box of a drag. One that is nearly flat or upright zooms a single axis.
  dragged(from, to) {
    return [this.width, this.height].flatMap((size, k) => {
      const ends = [from[k], to[k]]
        .map((end) => Math.min(Math.max(end, 0), size))
        .sort((a, b) => a - b);
      return ends[1] - ends[0] > DRAG_PIXELS ? ends : [0, size];
    });
  }

  // The wheel scrolls the page unless the reader shows that the plot is meant.
  wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const [left, top] = this.place(event);
    const factor = Math.exp(Math.max(Math.min(event.deltaY / 100, 0.3), -0.3));
    this.zoom(factor, left / this.width, 1 - top / this.height);
  }

  key(event) {
    const { x, y } = this;
    const action = {
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      0: () => this.reset(),
      ArrowLeft: () => x.zoom(1, 0, -0.2),
      ArrowRight: () => x.zoom(1, 0, 0.2),
      ArrowUp: () => (event.shiftKey ? y.zoom(0.5) : y.zoom(1, 0, 0.2)),
      ArrowDown: () => (event.shiftKey ? y.zoom(2) : y.zoom(1, 0, -0.2)),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }
}
