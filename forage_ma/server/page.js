// Everything from the server goes in through textContent, so a world's name stays text.
const PAUSE_MS = 100;
const RETRY_MS = 1000;

const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`).trim();
const [INK, FREE, FOOD, OBSTACLE] = ["ink", "free", "food", "obstacle"].map(colour);
const SERIES = colour("series").split(" ");
const cards = new Map(); // by world id

const copy = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
const count = (n, noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
const figure = (n) => n.toLocaleString("en");

// Writing only what changed lets a reader select an id and copy it.
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function coloursOf(forager) {
  const fill = SERIES[(forager.number - 1) % SERIES.length];
  const [r, g, b] = [1, 3, 5].map((i) => parseInt(fill.slice(i, i + 2), 16));
  return [fill, 0.299 * r + 0.587 * g + 0.114 * b > 140 ? INK : "white"];
}

function diamond(pen, x, y) {
  pen.beginPath();
  for (const [dx, dy] of [[0.5, 0.12], [0.88, 0.5], [0.5, 0.88], [0.12, 0.5]]) {
    pen.lineTo(x + dx, y + dy);
  }
  pen.closePath();
}

function drawMap(canvas, { rows, regrowing, foragers }) {
  const [width, height] = [rows[0].length, rows.length];
  const cell = Math.min(96, Math.floor(1800 / Math.max(width, height)));
  [canvas.width, canvas.height] = [width * cell, height * cell];
  const pen = canvas.getContext("2d");
  pen.fillStyle = FREE;
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.scale(cell, cell);

  pen.fillStyle = `${OBSTACLE}20`;
  for (let x = 1; x < width; x++) pen.fillRect(x - 0.02, 0, 0.04, height);
  for (let y = 1; y < height; y++) pen.fillRect(0, y - 0.02, width, 0.04);
  rows.forEach((row, y) => {
    pen.fillStyle = OBSTACLE;
    for (const wall of row.matchAll(/O+/g)) pen.fillRect(wall.index, y, wall[0].length, 1);
    pen.fillStyle = FOOD;
    for (const food of row.matchAll(/F/g)) {
      diamond(pen, food.index, y);
      pen.fill();
    }
  });
  [pen.strokeStyle, pen.lineWidth] = [FOOD, 0.08];
  for (const [x, y] of regrowing) {
    diamond(pen, x, y);
    pen.stroke();
  }

  pen.resetTransform();
  [pen.textAlign, pen.textBaseline] = ["center", "middle"];
  pen.font = `600 ${0.55 * cell}px system-ui, sans-serif`;
  for (const forager of foragers) {
    const [x, y] = [(forager.x + 0.5) * cell, (forager.y + 0.5) * cell];
    const [fill, ink] = coloursOf(forager);
    pen.fillStyle = fill;
    pen.beginPath();
    pen.arc(x, y, 0.44 * cell, 0, 2 * Math.PI);
    pen.fill();
    pen.fillStyle = ink;
    pen.fillText(forager.number, x, y + 0.03 * cell, 0.75 * cell);
  }
}

function listForagers(card, { foragers, options }) {
  card.querySelector(".nobody").hidden = foragers.length > 0;
  card.querySelector("table").hidden = foragers.length === 0;
  const body = card.querySelector("tbody");
  while (body.rows.length > foragers.length) body.deleteRow(-1);
  foragers.forEach((forager, i) => {
    const row = body.rows[i] ?? body.appendChild(copy("forager"));
    const [, position, gauge, energy, moves, fitness] = row.cells;
    const [badge, bar] = [row.querySelector(".badge"), gauge.querySelector(".bar")];
    const share = Math.max(0, Math.min(1, forager.energy / Number(options.initial_energy)));
    [badge.style.background, badge.style.color] = coloursOf(forager);
    bar.style.width = `${100 * share}%`;
    bar.classList.toggle("low", share < 0.25);
    write(badge, String(forager.number));
    write(position, `${forager.x + 1}, ${forager.y + 1}`);
    write(energy, figure(forager.energy));
    write(moves, figure(forager.moves));
    write(fitness, figure(forager.fitness));
  });
}

function listOptions(list, options) {
  Object.entries(options).forEach(([name, value], i) => {
    if (!list.children[i]) {
      const pair = list.appendChild(document.createElement("div"));
      pair.append(document.createElement("dt"), document.createElement("dd"));
    }
    write(list.children[i].firstChild, name);
    write(list.children[i].lastChild, value);
  });
}

function showWorld(card, world) {
  const { rows, foragers, options } = world;
  const limit = options.max_agents === "0" ? "" : ` of ${options.max_agents}`;
  const facts = `${rows[0].length}×${rows.length} · ${count(foragers.length, "forager")}${limit}`;
  card.classList.toggle("wide", rows[0].length > 16);
  write(card.querySelector("h2"), options.env_name);
  write(card.querySelector("code"), world.id);
  write(card.querySelector(".facts"), facts);
  card.querySelector("canvas").setAttribute("aria-label", `The map, ${facts}`);
  drawMap(card.querySelector("canvas"), world);
  listForagers(card, world);
  listOptions(card.querySelector("dl"), options);
}

function show(worlds) {
  const ids = new Set(worlds.map((world) => world.id));
  for (const [id, { card }] of cards) {
    if (ids.has(id)) continue;
    card.remove();
    cards.delete(id);
  }
  for (const world of worlds) {
    const shown = cards.get(world.id);
    const card = shown?.card ?? document.querySelector("main").appendChild(copy("world"));
    const state = JSON.stringify(world);
    if (state !== shown?.state) showWorld(card, world);
    cards.set(world.id, { card, state });
  }
  const foragers = worlds.reduce((sum, world) => sum + world.foragers.length, 0);
  return `Live: ${count(worlds.length, "world")}, ${count(foragers, "forager")}`;
}

async function refresh() {
  const worlds = await fetch("worlds.json").then((reply) => reply.json()).catch(() => null);
  setTimeout(refresh, worlds ? PAUSE_MS : RETRY_MS);
  document.body.classList.toggle("lost", !worlds);
  const status = worlds ? show(worlds) : "The server does not answer. Trying again…";
  write(document.getElementById("status"), status);
}

document.body.style.setProperty("--first", SERIES[0]);
refresh();
