"use strict";
const { points, texts, labels, legend, thumbnails } = JSON.parse(document.getElementById("data").textContent);
const canvas = document.getElementById("map");
const tooltip = document.getElementById("tooltip");
const searchInput = document.getElementById("search");
const countLabel = document.getElementById("count");

const PALETTE = `#1f77b4 #ff7f0e #2ca02c #d62728 #9467bd #8c564b #e377c2 #bcbd22 #17becf #393b79
  #aec7e8 #ffbb78 #98df8a #ff9896 #c5b0d5 #c49c94 #f7b6d2 #dbdb8d #9edae5 #637939`.split(/\s+/);
const OTHER_LABEL_COLOR = "#888888";
const FILTERED_OUT_COLOR = "#e6e9ee";
const HOVER_DISTANCE = 10; // In CSS pixels.
const POINT_RADIUS = points.length > 3000 ? 2 : 3.5;

const colors = labels.map(getLabelColor);
const searchTexts = texts.map((text, index) => `${text} ${labels[index] ?? ""}`.toLowerCase());
let view; // Maps a point to the canvas: (x, y) + scale * point.
let matchesFilter;
let selectedLabel = null;

function getLabelColor(label) {
  if (!legend.length) return PALETTE[0];
  return PALETTE[legend.indexOf(label)] ?? OTHER_LABEL_COLOR;
}

function getAxisRange(axis) {
  const values = points.map((point) => point[axis]);
  return [Math.min(...values), Math.max(...values)];
}

function getCanvasPosition(index) {
  const [x, y] = points[index];
  return [view.x + view.scale * x, view.y + view.scale * y];
}

function resetView() {
  const [left, right] = getAxisRange(0);
  const [top, bottom] = getAxisRange(1);
  const { clientWidth: width, clientHeight: height } = canvas;
  const scale = 0.92 * Math.min(width / (right - left || 1), height / (bottom - top || 1));
  view = { scale, x: (width - scale * (left + right)) / 2, y: (height - scale * (top + bottom)) / 2 };
  drawPoints();
}

function drawPoints() {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.globalAlpha = 0.75;
  // Matching points are drawn last, so that they are on top.
  for (const isMatch of [false, true]) {
    for (const index of points.keys()) {
      if (matchesFilter[index] !== isMatch) continue;
      context.fillStyle = isMatch ? colors[index] : FILTERED_OUT_COLOR;
      context.beginPath();
      context.arc(...getCanvasPosition(index), POINT_RADIUS, 0, 2 * Math.PI);
      context.fill();
    }
  }
}

function updateFilter() {
  const query = searchInput.value.trim().toLowerCase();
  matchesFilter = searchTexts.map(
    (text, index) => text.includes(query) && (selectedLabel === null || labels[index] === selectedLabel),
  );
  countLabel.textContent = `${matchesFilter.filter(Boolean).length.toLocaleString("en")} shown`;
}

function findHoveredIndex(event) {
  let hoveredIndex = null;
  let minDistance = HOVER_DISTANCE;
  for (const index of points.keys()) {
    const [x, y] = getCanvasPosition(index);
    const distance = Math.hypot(x - event.offsetX, y - event.offsetY);
    if (matchesFilter[index] && distance < minDistance) {
      hoveredIndex = index;
      minDistance = distance;
    }
  }
  return hoveredIndex;
}

function updateTooltip(event) {
  const index = findHoveredIndex(event);
  tooltip.hidden = index === null;
  if (tooltip.hidden) return;
  const [image, label, text] = tooltip.children;
  if (thumbnails.length) image.src = `data:image/jpeg;base64,${thumbnails[index]}`;
  label.textContent = labels[index] ?? "";
  text.textContent = texts[index];
  tooltip.style.left = `${Math.min(event.clientX + 12, innerWidth - 330)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 12, innerHeight - tooltip.offsetHeight - 4)}px`;
}

function createLegendEntry(label) {
  const swatch = document.createElement("i");
  swatch.style.background = getLabelColor(label);
  const button = document.createElement("button");
  button.append(swatch, label);
  button.onclick = () => {
    selectedLabel = selectedLabel === label ? null : label;
    for (const legendButton of document.querySelectorAll("li button")) {
      legendButton.ariaPressed = legendButton === button && selectedLabel !== null;
    }
    updateFilter();
    drawPoints();
  };
  const entry = document.createElement("li");
  entry.append(button);
  return entry;
}

document.getElementById("legend").append(...legend.map(createLegendEntry));
searchInput.oninput = () => {
  updateFilter();
  drawPoints();
};
canvas.onpointermove = (event) => {
  if (!event.buttons) {
    updateTooltip(event);
    return;
  }
  view.x += event.movementX;
  view.y += event.movementY;
  drawPoints();
};
canvas.onpointerleave = () => {
  tooltip.hidden = true;
};
canvas.onwheel = (event) => {
  event.preventDefault();
  const factor = Math.exp(-Math.sign(event.deltaY) / 5);
  const { offsetX: x, offsetY: y } = event;
  view = { scale: view.scale * factor, x: x + (view.x - x) * factor, y: y + (view.y - y) * factor };
  drawPoints();
};
canvas.ondblclick = resetView;
window.onresize = resetView;
updateFilter();
resetView();
