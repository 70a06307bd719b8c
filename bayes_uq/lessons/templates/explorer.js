"use strict";
const byId = (id) => document.getElementById(id);
const results = JSON.parse(byId("results").textContent);
const xs = results.x;
const PLOT = { left: 44, right: 412, top: 8, bottom: 300 };
const INK = "#1f2933", GREY = "#66727f";
let firstMember = 0;

const across = (x) => PLOT.left + ((x - xs[0]) / (xs.at(-1) - xs[0])) * (PLOT.right - PLOT.left);
const up = (y) => {
  const near = Math.max(-100, Math.min(100, y)); // a browser cannot draw to 1e30
  return PLOT.top + (0.5 - near / (2 * results.height)) * (PLOT.bottom - PLOT.top);
};
const corners = (ys) => ys.map((y, i) => `${across(xs[i]).toFixed(1)},${up(y).toFixed(1)}`);
const figure = (value) => (Math.abs(value) >= 1000 ? value.toExponential(1) : value.toPrecision(3));
const average = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// Var[y] = mean of the members' variances + variance of their means, which divides by M.
function split(curves, sds) {
  const mean = xs.map((_, i) => average(curves.map((curve) => curve[i])));
  const aleatoric = xs.map((_, i) => Math.sqrt(average(sds.map((sd) => sd[i] ** 2))));
  const epistemic = xs.map((_, i) => Math.sqrt(average(curves.map((curve) => (curve[i] - mean[i]) ** 2))));
  return { curves, mean, aleatoric, epistemic };
}

function drawAxes(svg) {
  add(svg, "path", { d: `M${PLOT.left},${PLOT.top}V${PLOT.bottom}H${PLOT.right}`, fill: "none", stroke: GREY });
  for (const x of [-2, 0, 2, 4]) add(svg, "text", { x: across(x), y: PLOT.bottom + 22, "text-anchor": "middle" }, x);
  for (const y of [-2, 0, 2]) add(svg, "text", { x: PLOT.left - 7, y: up(y) + 6, "text-anchor": "end" }, y);
  add(svg, "text", { x: (PLOT.left + PLOT.right) / 2, y: PLOT.bottom + 43, "text-anchor": "middle" }, "x");
  add(svg, "text", { x: 2, y: up(0) + 5 }, "y");
}

function drawFit(svg, fit, colour, rows, at) {
  svg.replaceChildren();
  const box = { x: PLOT.left, y: PLOT.top, width: PLOT.right - PLOT.left, height: PLOT.bottom - PLOT.top };
  const plot = add(svg, "svg", { ...box, viewBox: Object.values(box).join(" ") }); // which clips what it holds
  const line = (ys, look) => add(plot, "polyline", { points: corners(ys).join(" "), fill: "none", ...look });
  const dots = results.points.slice(0, rows).map(([x, y]) => `M${across(x).toFixed(1)},${up(y).toFixed(1)}h0`);
  const dot = { "stroke-width": rows > 500 ? 2.2 : 4, "stroke-linecap": "round" };
  add(plot, "path", { class: "rows", d: dots.join(""), stroke: GREY, opacity: 0.65, ...dot });
  for (const [part, opacity] of [["aleatoric", 0.16], ["epistemic", 0.4]]) {
    const edge = (side) => corners(fit.mean.map((mean, i) => mean + side * fit[part][i]));
    add(plot, "polygon", { class: part, points: [...edge(2), ...edge(-2).reverse()].join(" "), fill: colour, opacity });
  }
  for (const curve of fit.curves) line(curve, { class: "member", stroke: colour, "stroke-width": 1.2, opacity: 0.7 });
  if (byId("truth").checked) {
    line(results.truth.mean, { class: "truth", stroke: INK, "stroke-width": 2, "stroke-dasharray": "7 5" });
  }
  add(svg, "path", { class: "at", d: `M${across(xs[at])},${PLOT.top}V${PLOT.bottom}`, stroke: "#d55e00", "stroke-width": 2.5 });
  drawAxes(svg);
}

function drawBars(fits, colours, at) {
  const svg = byId("bars"), noise = results.truth.noise[at];
  const bars = ["aleatoric", "epistemic"].map((part) => [part, fits.map((fit) => fit[part][at])]);
  const scale = 310 / Math.max(0.8, ...bars.flatMap(([, sds]) => sds));
  svg.replaceChildren();
  bars.forEach(([part, sds], group) => {
    const top = 95 * group;
    add(svg, "text", { x: 0, y: top + 24, "font-weight": 600 }, `${part} sd`);
    sds.forEach((sd, k) => {
      const y = top + 33 + 28 * k;
      add(svg, "text", { x: 0, y: y + 18 }, ["ensemble", "posterior"][k]);
      add(svg, "rect", { x: 104, y, width: Math.max(1, sd * scale), height: 23, fill: colours[k], opacity: group ? 1 : 0.45 });
    });
  });
  if (byId("truth").checked) {
    add(svg, "path", { d: `M${104 + noise * scale},29v60`, stroke: INK, "stroke-width": 2, "stroke-dasharray": "7 5" });
  }
}

function show(slider, text) {
  byId(`${slider}-shown`).textContent = text;
  byId(slider).setAttribute("aria-valuetext", text);
}

function draw() {
  const size = results.sizes[byId("rows").value], at = byId("input").valueAsNumber, method = byId("method").value;
  const pool = size.pools[method], count = Math.min(byId("members").valueAsNumber, pool.means.length);
  const chosen = (all) => Array.from({ length: count }, (_, k) => all[(firstMember + k) % all.length]);
  const fits = { ensemble: split(chosen(pool.means), chosen(pool.sds)), posterior: size.posterior };
  const colours = [results.colours[method], results.colours.nuts], x = xs[at].toFixed(1);
  show("rows", size.rows.toLocaleString("en"));
  show("members", count);
  show("input", x);
  byId("ensemble-title").textContent = `An ensemble of ${count}`;
  byId("split-title").textContent = `The split at x = ${x}`;
  Object.entries(fits).forEach(([name, fit], k) => {
    drawFit(byId(name), fit, colours[k], size.rows, at);
    for (const part of ["mean", "aleatoric", "epistemic"]) byId(`${name}-${part}`).textContent = figure(fit[part][at]);
  });
  drawBars(Object.values(fits), colours, at);
  byId("reading").textContent =
    `The ensemble's epistemic sd is ${(fits.ensemble.epistemic[at] / fits.posterior.epistemic[at]).toFixed(2)} times ` +
    `the posterior's. Support: ${size.support[at]}. Advice: “${size.advice[at]}”.` +
    (size.posterior.unsteady[at] ? " A few draws dominate the posterior's figures here." : "");
  const failed = ["nuts", method].filter((name) => size.problems[name]);
  byId("problems").hidden = !failed.length;
  byId("problems").textContent = failed.map((name) => `${name} failed its checks: ${size.problems[name]}.`).join(" ");
}

document.forms[0].addEventListener("input", draw);
document.forms[0].addEventListener("submit", (event) => event.preventDefault());
byId("again").addEventListener("click", () => {
  firstMember += byId("members").valueAsNumber;
  draw();
});
draw();
