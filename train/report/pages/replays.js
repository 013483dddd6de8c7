// Plays the episodes of replays.py. Those of one world share their controls, and so keep in step.
"use strict";

const LARGEST_CELL = 32, SMALLEST_FORAGER = 9, NUMBERED_FROM = 15, TALLEST = 420, TRAIL = 8;
let colours;

function disc(pen, radius, colour) {
  pen.arc(0, 0, radius, 0, 2 * Math.PI);
  pen.fillStyle = colour;
  pen.fill();
}

function diamond(pen, radius) {
  for (const [x, y] of [[0, -1], [1, 0], [0, 1], [-1, 0]]) pen.lineTo(x * radius, y * radius);
  pen.closePath();
  pen.fillStyle = pen.strokeStyle = colours("food");
}

// Each draws in a cell of side 1 around the origin.
const SYMBOLS = {
  ".": () => {},
  O: (pen) => { pen.fillStyle = colours("obstacle"); pen.fillRect(-0.5, -0.5, 1, 1); },
  F: (pen) => { diamond(pen, 0.5); pen.fill(); },
  H: (pen) => { diamond(pen, 0.5); pen.fill(); pen.strokeRect(-0.44, -0.44, 0.88, 0.88); },
  f: (pen) => { diamond(pen, 0.36); pen.stroke(); },
  "@": (pen) => disc(pen, 0.46, colours("forager")),
  "+": (pen) => { disc(pen, 0.5, colours("meal")); pen.stroke(); },
  x: (pen) => { pen.fillStyle = colours("alarm"); pen.fillRect(-0.42, -0.42, 0.84, 0.84); },
  "-": (pen) => { disc(pen, 0.42, colours("tint")); pen.stroke(); },
};

function put(pen, symbol, x, y, side) {
  pen.save();
  pen.translate(x, y);
  pen.scale(side, side);
  pen.beginPath();
  pen.lineWidth = 0.12;
  pen.strokeStyle = colours("ink");
  SYMBOLS[symbol](pen);
  pen.restore();
}

function blank(canvas, width, height) {
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.fillStyle = colours("tint");
  pen.fillRect(0, 0, width, height);
  return pen;
}

function draw(canvas, { width, height, start, frames, cut, levels }, step) {
  const last = frames.length - 1, ending = `${cut ? "Cut short" : "Ended"} at step ${last}`;
  canvas.nextElementSibling.textContent = step < last ? "" : ending;
  const side = Math.min(canvas.parentNode.clientWidth / width, TALLEST / height, LARGEST_CELL);
  const pen = blank(canvas, side * width, side * height);
  const centre = (cell) => [(cell % width + 0.5) * side, (Math.floor(cell / width) + 0.5) * side];
  const past = frames.slice(0, step + 1), cells = [...start];
  for (const [changes] of past) for (const [cell, symbol] of changes) cells[cell] = symbol;
  cells.forEach((symbol, cell) => symbol === "." || put(pen, symbol, ...centre(cell), side));

  const before = new Map();
  pen.beginPath();
  for (const [number, cell] of past.slice(-TRAIL - 1).flatMap(([, foragers]) => foragers)) {
    const [x, y] = centre(cell), [fromX, fromY] = before.get(number) ?? [x, y];
    // A longer move went over the edge of a torus.
    if (Math.hypot(x - fromX, y - fromY) < 1.5 * side) { pen.moveTo(fromX, fromY); pen.lineTo(x, y); }
    before.set(number, [x, y]);
  }
  pen.strokeStyle = colours("forager");
  pen.stroke();

  Object.assign(pen, { font: `bold ${0.55 * side}px sans-serif`, textAlign: "center", textBaseline: "middle" });
  const [foragerLevels, foodLevels] = levels ?? [[], {}];
  pen.fillStyle = colours("paper");
  for (const [cell, level] of Object.entries(foodLevels)) {
    if (side >= NUMBERED_FROM && cells[cell] === "F") pen.fillText(level, ...centre(cell));
  }
  for (const [number, cell, symbol] of past.at(-1)[1]) {
    put(pen, symbol, ...centre(cell), Math.max(side, SMALLEST_FORAGER));
    pen.fillStyle = colours(symbol === "-" ? "ink" : "paper");
    if (side >= NUMBERED_FROM && number < 100) pen.fillText(foragerLevels[number] ?? number, ...centre(cell));
  }
}

// Paper cannot be unfolded, so every section is open while the page is printed.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  for (const section of folded) section.open = true;
  addEventListener("afterprint", () => folded.forEach((section) => { section.open = false; }), { once: true });
});

for (const player of document.querySelectorAll(".replays")) {
  const [button, back, forward, counter, speed, slider] = player.querySelector(".controls").children;
  const canvases = [...player.querySelectorAll("[data-episode]")];
  const episodes = canvases.map((canvas) => JSON.parse(canvas.dataset.episode));
  const section = player.closest("details");
  let timer = null;
  slider.max = Math.max(...episodes.map((episode) => episode.frames.length - 1));

  function show() {
    if (!section.open) return pause();
    const style = getComputedStyle(player);
    colours = (name) => style.getPropertyValue(`--${name}`);
    counter.value = `step ${slider.value}`;
    canvases.forEach((canvas, n) => draw(canvas, episodes[n], slider.valueAsNumber));
    for (const canvas of player.querySelectorAll("[data-symbol]")) {
      put(blank(canvas, 20, 20), canvas.dataset.symbol, 10, 10, 16);
    }
  }

  function pause() {
    clearTimeout(timer);
    timer = null;
    button.textContent = "Play";
  }

  function advance() {
    slider.value = slider.value === slider.max ? 0 : slider.valueAsNumber + 1;
    timer = setTimeout(advance, 1000 / speed.value);
    button.textContent = "Pause";
    show();
    if (slider.value === slider.max) pause();
  }

  button.addEventListener("click", () => (timer ? pause() : advance()));
  back.addEventListener("click", () => { slider.stepDown(); pause(); show(); });
  forward.addEventListener("click", () => { slider.stepUp(); pause(); show(); });
  slider.addEventListener("input", () => { pause(); show(); });
  section.addEventListener("toggle", show);
  for (const event of ["resize", "beforeprint"]) addEventListener(event, show);
  for (const query of ["(prefers-color-scheme: dark)", "print"]) matchMedia(query).onchange = show;
}
