// Elements, axes and marks. A series is one path, however many points it has.
const SVG = "http://www.w3.org/2000/svg";
const WIDTH = 420,
  HEIGHT = 270,
  LEFT = 46,
  RIGHT = WIDTH - 14,
  TOP = 12,
  BOTTOM = HEIGHT - 38;

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.append(...children); // strings become text nodes
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS(SVG, tag), attributes, children);

const whole = (value) => value.toLocaleString("en");
const percent = (value) => (value == null ? "–" : value.toFixed(1));
const signed = (value) => (value == null ? "–" : `${value > 0 ? "+" : ""}${percent(value)}`);
const range = (ends, show = percent) => ends.map(show).join(" to ");
const short = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const swatch = (colour) => html("i", { style: `background:${colour}` });
const legend = (entries) =>
  html("div", { class: "legend" }, ...entries.map(([name, colour]) => html("span", {}, swatch(colour), name)));

function linear(low, high, label, leastStep = 0) {
  if (!(high > low)) high = low + 1;
  const unit = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = Math.max(leastStep, unit * [1, 2, 5, 10].find((factor) => (high - low) / (unit * factor) <= 6));
  const ticks = [];
  for (let index = Math.ceil(low / step); index * step <= high + step * 1e-6; index++) ticks.push(index * step);
  return { label, ticks, share: (value) => (value - low) / (high - low) };
}

// Counts from 1 on a logarithmic scale. A count of 0 lies at its foot.
function logarithmic(high, label) {
  const low = 0.7,
    top = 1.2 * Math.max(high, 2),
    ticks = [];
  for (let power = 1; power <= top; power *= 10) ticks.push(...(top < 2000 ? [power, 3 * power] : [power]));
  const share = (value) => Math.log(Math.max(value, low) / low) / Math.log(top / low);
  return { label, ticks: ticks.filter((tick) => tick <= top), share };
}

const bare = (axis) => ({ ...axis, ticks: [] });

class Plot {
  constructor(title, xAxis, yAxis) {
    this.x = (value) => LEFT + (RIGHT - LEFT) * xAxis.share(value);
    this.y = (value) => BOTTOM - (BOTTOM - TOP) * yAxis.share(value);
    this.node = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title });
    for (const tick of yAxis.ticks) {
      this.add("path", { d: `M${LEFT} ${this.y(tick)}H${RIGHT}`, stroke: "var(--rule)" });
      this.text(LEFT - 6, this.y(tick) + 4, short(tick), { "text-anchor": "end" });
    }
    for (const tick of xAxis.ticks) this.text(this.x(tick), BOTTOM + 15, short(tick));
    this.add("path", { d: `M${LEFT} ${TOP}V${BOTTOM}H${RIGHT}`, stroke: "var(--axis)", fill: "none" });
    this.text((LEFT + RIGHT) / 2, HEIGHT - 6, xAxis.label);
    this.text(-(TOP + BOTTOM) / 2, 11, yAxis.label, { transform: "rotate(-90)" });
  }

  add(tag, attributes, ...children) {
    return this.node.appendChild(svg(tag, attributes, ...children));
  }

  text(x, y, content, attributes = {}) {
    this.add("text", { x, y, "text-anchor": "middle", ...attributes }, content);
  }

  place([x, y]) {
    return `${this.x(x).toFixed(1)} ${this.y(y).toFixed(1)}`;
  }

  line(points, stroke, attributes = {}) {
    if (points.length < 2) return;
    const d = `M${points.map((point) => this.place(point)).join("L")}`;
    this.add("path", { d, stroke, fill: "none", "stroke-width": 1.8, "stroke-linejoin": "round", ...attributes });
  }

  dots(points, stroke, size, opacity = 1) {
    const d = points.map((point) => `M${this.place(point)}h0`).join("");
    this.add("path", { d, stroke, "stroke-width": size, "stroke-linecap": "round", opacity, class: "dots" });
  }

  // Write above the points [x, y, key] that have room for it.
  name(points, nameOf) {
    const taken = points.map(([x, y]) => [this.x(x), this.y(y), 3]); // centre and half width
    for (const [across, up, key] of points) {
      const text = nameOf(key).slice(0, 16),
        half = 2.6 * text.length,
        x = this.x(across),
        y = this.y(up) - 9;
      const free = taken.every(([ox, oy, other]) => Math.abs(x - ox) > half + other || Math.abs(y - oy) > 7.5);
      if (!free || x - half < LEFT || x + half > WIDTH) continue;
      taken.push([x, y, half]);
      this.text(x, y + 3, text, { class: "name" });
    }
  }

  // Each bar is [left, right, height], and stands on the axis.
  bars(bars, colour) {
    const outline = ([left, right, height]) =>
      `M${this.x(left).toFixed(2)} ${BOTTOM}V${this.y(height).toFixed(1)}H${this.x(right).toFixed(2)}V${BOTTOM}`;
    this.add("path", { d: bars.map(outline).join(""), fill: colour });
  }

  // `describe` takes a place in the drawing, and returns the text to show there, if any.
  onHover(describe) {
    const tip = document.getElementById("tip");
    const show = ({ clientX, clientY }) => {
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.node.getScreenCTM().inverse());
      tip.textContent = describe(x, y) ?? "";
      tip.hidden = !tip.textContent;
      tip.style.left = `${Math.min(clientX + 12, innerWidth - tip.offsetWidth - 20)}px`;
      tip.style.top = `${Math.min(clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
    };
    for (const event of ["pointermove", "pointerdown"]) this.node.addEventListener(event, show);
    // A finger leaves as soon as it lifts, so its tip stays until the next touch.
    this.node.addEventListener("pointerleave", ({ pointerType }) => (tip.hidden ||= pointerType !== "touch"));
  }

  // Each bar is [left, right, ...]. `describe` takes the one that the pointer is over or above.
  onBars(bars, describe) {
    this.onHover((x) => {
      const bar = bars.find(([left, right]) => this.x(left) <= x && x <= this.x(right));
      return bar && describe(bar);
    });
  }

  // Each point is [x, y, ...]. `describe` takes the one nearest to the pointer.
  onNearest(points, describe) {
    this.onHover((x, y) => {
      let best = null,
        reach = 20;
      for (const point of points) {
        const distance = Math.hypot(this.x(point[0]) - x, this.y(point[1]) - y);
        if (distance < reach) [best, reach] = [point, distance];
      }
      return best && describe(best);
    });
  }
}

for (const event of ["pointerdown", "scroll"])
  addEventListener(event, () => (document.getElementById("tip").hidden = true), { capture: true });
