"use strict";

const SCROLL_MARGIN_PIXELS = 60;
// A role is a key of each match, and the id of the pane that displays it.
const ROLES = ["suspect", "source"];

const getElement = (id) => document.getElementById(id);
const { texts, matches } = JSON.parse(getElement("data").textContent);
const matchesByMark = new WeakMap();
let suspectMatches = []; // The matches of the displayed suspect.
let selectedMatch = null;

// Offsets count code points, but JavaScript indexes UTF-16 units, so the texts arrive in segments.
function renderPane(role, textIndex, paneMatches) {
  const pendingMatches = [...paneMatches].sort((first, second) => second[role].start - first[role].start);
  const fragment = document.createDocumentFragment();
  let activeMatches = [];
  for (const [offset, text] of texts[textIndex]) {
    while (pendingMatches.length && pendingMatches.at(-1)[role].start <= offset) {
      activeMatches.push(pendingMatches.pop());
    }
    activeMatches = activeMatches.filter((match) => match[role].end > offset);
    fragment.append(activeMatches.length ? createMark(role, text, [...activeMatches]) : text);
  }
  getElement(role).replaceChildren(fragment);
}

// Repeated clicks on a highlight cycle through the matches that overlap there.
function createMark(role, text, markMatches) {
  const mark = document.createElement("mark");
  mark.textContent = text;
  mark.onclick = () => {
    const nextIndex = (markMatches.indexOf(selectedMatch) + 1) % markMatches.length;
    selectMatch(markMatches[nextIndex], role);
  };
  matchesByMark.set(mark, markMatches);
  return mark;
}

function describeMatch(match) {
  const parts = [`Match ${suspectMatches.indexOf(match) + 1} of ${suspectMatches.length}: ${match.description}`];
  for (const role of ROLES) {
    if (match[role].location) parts.push(`${role} ${match[role].location}`);
  }
  return parts.join("; ");
}

// The pane of `clickedRole` keeps its scroll position.
function selectMatch(match, clickedRole = null) {
  const sourceIndex = match.source.textIndex;
  if (selectedMatch?.source.textIndex !== sourceIndex) {
    renderPane("source", sourceIndex, suspectMatches.filter(({ source }) => source.textIndex === sourceIndex));
  }
  selectedMatch = match;
  getElement("source-selector").value = sourceIndex;
  getElement("match-description").textContent = describeMatch(match);
  for (const role of ROLES) {
    const pane = getElement(role);
    for (const mark of pane.querySelectorAll("mark")) {
      const markMatches = matchesByMark.get(mark);
      mark.className = markMatches.includes(match) ? `${match.cssClass} selected` : markMatches.at(-1).cssClass;
    }
    if (role !== clickedRole) pane.scrollTop = pane.querySelector(".selected").offsetTop - SCROLL_MARGIN_PIXELS;
  }
}

function selectAdjacentMatch(step) {
  selectMatch(suspectMatches.at((suspectMatches.indexOf(selectedMatch) + step) % suspectMatches.length));
}

function selectSource(textIndex) {
  selectMatch(suspectMatches.find(({ source }) => source.textIndex === textIndex));
}

function showSuspect(button) {
  const textIndex = Number(button.dataset.textIndex);
  suspectMatches = matches.filter(({ suspect }) => suspect.textIndex === textIndex);
  selectedMatch = null;
  document.querySelector("tr.current")?.classList.remove("current");
  button.closest("tr").classList.add("current");
  getElement("suspect-name").textContent = button.textContent;
  const sourceNames = new Map(suspectMatches.map((match) => [match.source.textIndex, match.sourceName]));
  getElement("source-selector").replaceChildren(...[...sourceNames].map(([index, name]) => new Option(name, index)));
  renderPane("suspect", textIndex, suspectMatches);
  selectMatch(suspectMatches[0]);
}

if (matches.length) {
  const buttons = document.querySelectorAll("td button");
  for (const button of buttons) button.onclick = () => showSuspect(button);
  getElement("previous").onclick = () => selectAdjacentMatch(-1);
  getElement("next").onclick = () => selectAdjacentMatch(1);
  getElement("source-selector").onchange = ({ target }) => selectSource(Number(target.value));
  showSuspect(buttons[0]);
}
