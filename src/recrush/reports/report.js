"use strict";

const CHART_WIDTH = 900;
const PLOT_TOP = 24;
const PLOT_BOTTOM = 196;
const TICK_COUNT = 8;
const MIN_PLOTTED_ENERGY = 1e-6;
const BYTE_UNITS = ["B", "kB", "MB", "GB", "TB"];

const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const { histogram } = data;

function appendShape(tag, attributes, text = "") {
  const chart = getElement("chart");
  const shape = document.createElementNS(chart.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.textContent = text;
  return chart.appendChild(shape);
}

function convertEnergyToX(energy) {
  const logEnergy = Math.log10(Math.max(energy, MIN_PLOTTED_ENERGY));
  return (CHART_WIDTH * (logEnergy - histogram.low)) / (histogram.high - histogram.low);
}

// Each series has its own square-root scale, so that a low prevalence remains visible.
function drawSeries(name, legendX) {
  const counts = histogram[name];
  const binWidth = CHART_WIDTH / counts.length;
  const maxCount = Math.max(1, ...counts);
  counts.forEach((count, bin) => {
    const height = (PLOT_BOTTOM - PLOT_TOP) * Math.sqrt(count / maxCount);
    const y = PLOT_BOTTOM - height;
    appendShape("rect", { class: name, x: bin * binWidth, y, width: binWidth - 1, height });
  });
  appendShape("rect", { class: name, x: legendX, y: 3, width: 12, height: 12 });
  appendShape("text", { x: legendX + 17, y: 13 }, name);
}

function drawAxis() {
  const caption = "x: energy, log scale; y: count, square-root scale";
  appendShape("text", { x: CHART_WIDTH, y: 13, "text-anchor": "end" }, caption);
  for (let tick = 0.5; tick < TICK_COUNT; tick++) {
    const logEnergy = histogram.low + (tick / TICK_COUNT) * (histogram.high - histogram.low);
    const energy = Number((10 ** logEnergy).toPrecision(2));
    const x = convertEnergyToX(energy);
    appendShape("text", { x, y: PLOT_BOTTOM + 16, "text-anchor": "middle" }, energy);
  }
}

function formatBytes(byteCount) {
  const exponent = Math.floor(Math.log10(Math.max(byteCount, 1)) / 3);
  const unitIndex = Math.min(BYTE_UNITS.length - 1, exponent);
  return `${Number((byteCount / 1000 ** unitIndex).toPrecision(3))} ${BYTE_UNITS[unitIndex]}`;
}

const formatCount = (count) => count.toLocaleString("en");
const formatPercent = (fraction) => (fraction === null ? "unknown" : `${Math.round(100 * fraction)}%`);
const formatInterval = (interval) => (interval ? `95% interval ${interval.map(formatPercent).join(" to ")}` : "");

function selectStep(index, thresholdLine) {
  const step = data.steps[index];
  getElement("slider").value = index;
  getElement("kept").textContent = `${formatCount(step.keptCount)} of ${formatCount(data.recordCount)}`;
  getElement("bytes").textContent = `${formatBytes(step.byteCount)} of ${formatBytes(data.byteCount)}`;
  getElement("precision").textContent = formatPercent(step.precision);
  getElement("recall").textContent = formatPercent(step.recall);
  getElement("precision-interval").textContent = formatInterval(step.precisionInterval);
  getElement("recall-interval").textContent = formatInterval(step.recallInterval);
  getElement("flag").textContent = `--threshold ${step.threshold}`;
  const x = Math.min(convertEnergyToX(step.threshold), CHART_WIDTH);
  thresholdLine.setAttribute("x1", x);
  thresholdLine.setAttribute("x2", x);
  for (const card of document.querySelectorAll("li")) {
    const isKept = Number(card.dataset.energy) <= step.threshold;
    card.querySelector(".status").textContent = isKept ? "kept" : "rejected";
  }
}

function initializeSlider() {
  const thresholdLine = appendShape("line", { y1: PLOT_TOP, y2: PLOT_BOTTOM });
  const slider = getElement("slider");
  slider.max = data.steps.length - 1;
  slider.addEventListener("input", () => selectStep(slider.value, thresholdLine));
  getElement("reset").addEventListener("click", () => selectStep(data.initialStep, thresholdLine));
  selectStep(data.initialStep, thresholdLine);
}

// A record's JSON is never parsed, because JavaScript numbers would round its large integers.
function downloadAnnotations(annotations) {
  const lines = [...annotations].map(
    ([recordJson, label]) => `${recordJson.slice(0, -1)},"${data.annotationColumn}":"${label}"}\n`,
  );
  const href = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
  Object.assign(document.createElement("a"), { href, download: "marks.jsonl" }).click();
}

function initializeAnnotations() {
  const annotations = new Map(); // from a record's JSON to "yes" or "no"
  const buttons = document.querySelectorAll(".annotation-buttons button");
  const downloadButton = getElement("download");
  const getRecordJson = (button) => button.closest("li").dataset.record;
  const isSelected = (button) => annotations.get(getRecordJson(button)) === button.value;
  let hasUnsavedChanges = false;

  function toggleAnnotation(clickedButton) {
    if (isSelected(clickedButton)) annotations.delete(getRecordJson(clickedButton));
    else annotations.set(getRecordJson(clickedButton), clickedButton.value);
    // One record can appear in several sections.
    for (const button of buttons) button.setAttribute("aria-pressed", isSelected(button));
    const noun = annotations.size === 1 ? "annotation" : "annotations";
    downloadButton.textContent = `Download ${annotations.size} ${noun}`;
    downloadButton.disabled = annotations.size === 0;
    hasUnsavedChanges = annotations.size > 0;
  }

  for (const button of buttons) button.addEventListener("click", () => toggleAnnotation(button));
  downloadButton.addEventListener("click", () => {
    downloadAnnotations(annotations);
    hasUnsavedChanges = false;
  });
  addEventListener("beforeunload", (event) => {
    if (hasUnsavedChanges) event.preventDefault();
  });
}

drawSeries("corpus", 110);
drawSeries("positives", 0);
drawAxis();
initializeSlider();
initializeAnnotations();
