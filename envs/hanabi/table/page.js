"use strict";
// The server decides everything; this draws what it sends. Text is only ever set as text.

const SHAPES = ["●", "★", "▲", "■", "◆"];
const FORMATS = {".jsonl": "JSON lines", "-live3.json": "Hanab Live 3", "-live4.json": "Hanab Live 4"};
const PAUSE = 550;  // Milliseconds for which each move of a reply stays on the table.

let game = JSON.parse(document.getElementById("game").textContent);
const live = game === null;
let at = 0;  // The position on show.
let busy = false;
let verb = null;  // The first key of a shortcut.
let target = null;  // The seat that a typed hint goes to.

const byId = (id) => document.getElementById(id);
const range = (count) => [...Array(count).keys()];
const letter = (colour) => game.colours[colour][0].toUpperCase();
const last = () => game.positions.length - 1;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child !== null));
  return element;
}

function legalMove(wanted) {
  const fits = (move) => Object.entries(wanted).every(([key, value]) => move[key] === value);
  return busy || game.over ? undefined : game.legal.find(fits);
}

function describe(move) {
  if ("slot" in move) return `${move.kind} card ${move.slot + 1}`;
  const named = move.kind === "colour" ? game.colours[move.value] : move.value + 1;
  return `hint ${named}` + (game.names.length > 2 ? ` to ${game.names[move.seat]}` : "");
}

function moveButton(wanted, text, className = "") {
  const move = legalMove(wanted);
  const button = make("button", {className, disabled: !move, ariaLabel: describe(wanted)}, text);
  button.id = Object.values(wanted).join("-");
  button.dataset.move = move ? move.move : "";
  button.onclick = () => send("move", {move: move.move});
  return button;
}

function face(colour, rank, className, place = null) {
  const known = colour !== null;
  const label = `${known ? game.colours[colour] : "unknown colour"} ${rank}`;
  return make("div", {className: `card ${known ? "c" + colour : "unknown"} ${className}`, role: "img", ariaLabel: label},
    place && make("i", {}, String(place)), String(rank),
    make("small", {}, known ? `${SHAPES[colour]} ${letter(colour)}` : "?"));
}

function marks(slot) {
  const mark = (axis, possible, index, text, style) => make("span", {className: [
    style, possible.includes(index) ? (slot.told[axis] ? "told" : "") : "out", index ? "" : "first",
  ].join(" ")}, text);
  return make("div", {className: "marks", title: "What its holder knows it may be"},
    game.colours.map((_, colour) => mark(0, slot.colours, colour, letter(colour), "c" + colour)),
    range(game.ranks).map((rank) => mark(1, slot.ranks, rank, String(rank + 1), "")));
}

// The slots of a seat that a hint has touched since that seat last moved.
function touched(seat) {
  const slots = [];
  for (let i = at; i > 0 && game.positions[i].said.by !== seat; i--) {
    if (game.positions[i].said.to === seat) slots.push(...game.positions[i].said.slots);
  }
  return slots;
}

function hintButtons(seat, slots, cards) {
  const button = (kind, value, text, style) => {
    const made = moveButton({kind, seat, value}, text, style);
    const aim = (on) => () => cards.forEach((card, i) =>
      card.classList.toggle("aimed", on && !made.disabled && slots[i].card[+(kind === "rank")] === value));
    return Object.assign(made, {onmouseenter: aim(true), onfocus: aim(true), onmouseleave: aim(false), onblur: aim(false)});
  };
  return make("div", {className: "row hints" + (verb === "h" && seat === target ? " target" : "")}, "Hint",
    make("div", {}, game.colours.map((_, c) => button("colour", c, SHAPES[c] + letter(c), "c" + c))),
    make("div", {}, range(game.ranks).map((rank) => button("rank", rank, String(rank + 1)))));
}

function hand(position, seat) {
  const slots = position.hands[seat], own = seat === game.person, fresh = touched(seat);
  const cards = slots.map((slot, index) => {
    const only = (possible) => possible.length === 1 ? possible[0] : null;
    const [colour, rank] = slot.card || [only(slot.colours), only(slot.ranks)];
    const buttons = own && !game.over
      ? [moveButton({kind: "play", slot: index}, "Play"), moveButton({kind: "discard", slot: index}, "Discard")] : [];
    return make("div", {className: "slot" + (fresh.includes(index) ? " touched" : "")},
      face(colour, rank === null ? "?" : rank + 1, slot.card ? "" : "back", index + 1), marks(slot), buttons);
  });
  const onTurn = position.mover === seat && !(game.over && at === last());
  return make("section", {className: onTurn ? "on-turn" : ""}, make("h2", {}, game.names[seat]),
    make("div", {className: "row"}, cards), own || game.over ? null : hintButtons(seat, slots, cards));
}

function board(position) {
  const gauge = (name, value) => make("span", {}, name + " ", make("b", {}, String(value)));
  const pips = (count, most, full, empty) =>
    most > 10 ? count : `${full.repeat(count)}${empty.repeat(most - count)} ${count}`;
  return [
    make("div", {className: "row"}, position.stacks.map((height, colour) =>
      make("div", {className: "slot"}, face(colour, height || "–", height ? "" : "empty")))),
    make("div", {className: "row gauges"},
      gauge("Points", position.stacks.reduce((a, b) => a + b)),
      gauge("Hints", pips(position.tokens, game.most.tokens, "●", "○")),
      gauge("Lives", pips(position.lives, game.most.lives, "♥", "♡")),
      position.turns_left === null ? gauge("Deck", position.deck) : gauge("Turns left", position.turns_left)),
    make("div", {className: "row discards"}, position.discards.length ? "Discards" : "No discards",
      position.discards.map(([colour, rank]) => make("b", {className: "c" + colour}, letter(colour) + (rank + 1)))),
  ];
}

function advice(position) {
  const valued = "worth" in position.advice[0];
  const worst = Math.min(-0.01, ...position.advice.map((move) => move.worth));
  const rows = position.advice.map((move) => {
    const made = move.move === game.moves[at];
    return make("tr", {className: made ? "made" : ""},
      make("td", {}, describe(move) + (made ? " (played)" : "")),
      make("td", {}, valued ? make("meter", {value: 1 - move.worth / worst}) : null),
      make("td", {}, move.move === position.choice ? "its choice" : valued ? move.worth.toFixed(2) : ""));
  });
  return [
    make("h2", {}, `${game.adviser || "The agent"}, in the seat of ${game.names[position.mover]}`),
    make("p", {className: "note"}, valued ? "Its value of each move, against its best. It sees only what that seat saw." : "A scripted player has no values."),
    make("div", {}, make("table", {}, rows)),
  ];
}

function status(position) {
  if (game.over && !busy) {
    const how = !game.finished ? "Stopped early" : game.positions[last()].lives ? "Game over" : "Out of lives";
    return `${how}. Final score: ${game.score} of ${game.best}`;
  }
  if (verb === "h") return `Hint to ${game.names[target]}: type a colour's letter or a rank`;
  if (verb) return `${verb === "p" ? "Play" : "Discard"} which card? Type its number`;
  const said = position.said ? `${game.names[position.said.by]} ${position.said.text}.` : "";
  return busy ? said : `${said} Your turn.`;
}

function draw() {
  const position = game.positions[at], focused = document.activeElement.id;
  const bottom = game.person ?? 0, seats = game.names.length;
  byId("others").replaceChildren(...range(seats - 1).map((i) => hand(position, (bottom + 1 + i) % seats)));
  byId("own").replaceChildren(hand(position, bottom));
  byId("board").replaceChildren(...board(position));
  byId("log").replaceChildren(...game.positions.slice(1, at + 1).reverse().map(({said}) =>
    make("li", {className: said.verb || ""}, `${game.names[said.by]} ${said.text}`)));
  byId("status").textContent = status(position);
  byId("advice").hidden = !position.advice || busy;
  byId("advice").replaceChildren(...(position.advice ? advice(position) : []));
  byId("review").hidden = !game.over;
  Object.assign(byId("slider"), {max: last(), value: at});
  byId("counter").textContent = `${at} of ${last()}`;
  byId("give-up").hidden = !live || game.over;
  byId("new").hidden = !live || !game.over;
  byId("keys").textContent = game.over ? "Keys: ← and → step through the game; Home and End jump."
    : "Keys: P or D, then a card's number. H, then a colour's letter or a rank"
      + (seats > 2 ? "; H again for the next player" : "") + ". New cards come in on the right.";
  const links = (game.exports || []).flatMap((end) => [" ", make("a", {href: "export/game" + end}, FORMATS[end])]);
  byId("exports").replaceChildren(...(links.length ? ["Download:", ...links] : []));
  if (focused) byId(focused)?.focus({preventScroll: true});
}

function show(position) {
  at = Math.max(0, Math.min(position, last()));
  draw();
}

function complain(message) {
  Object.assign(byId("error"), {textContent: message, hidden: !message});
}

async function ask(route, body) {
  const post = {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(body)};
  const reply = await fetch("api/" + route, body && post).catch(() => {
    throw new Error("The game's server does not answer. Is `jaxmarl-coop play` still running?");
  });
  const content = await reply.json();
  if (!reply.ok) throw new Error(content.error);
  return content;
}

async function send(route, more) {
  if (busy) return;
  busy = true;
  verb = null;
  complain("");
  try {
    game = await ask(route, {game: game.game, turn: game.moves.length, ...more});
    const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
    while (route === "move" && !still && at + 1 < last()) {
      show(at + 1);
      await new Promise((resume) => setTimeout(resume, PAUSE));
    }
  } catch (error) {
    complain(error.message);
    game = await ask("game").catch(() => game);  // Another tab may have moved.
  }
  busy = false;
  show(last());
}

function shortcut(key) {
  const digit = "123456789".indexOf(key), colour = game.colours.findIndex((word) => word[0] === key);
  let wanted = null;
  if (verb === "h" && digit >= 0) wanted = {kind: "rank", seat: target, value: digit};
  else if (verb === "h" && colour >= 0) wanted = {kind: "colour", seat: target, value: colour};
  else if (verb && digit >= 0) wanted = {kind: verb === "p" ? "play" : "discard", slot: digit};
  const move = wanted && legalMove(wanted);
  if (move) return send("move", {move: move.move});
  complain(wanted ? `You cannot ${describe(wanted)} now.` : "");
  if (key === "h") {
    const next = (seat) => (seat + 1) % game.names.length;
    target = verb === "h" && next(target) !== game.person ? next(target) : next(game.person);
  }
  verb = !wanted && ["p", "d", "h"].includes(key) ? key : null;
  draw();
}

addEventListener("keydown", (event) => {
  if (!game || busy || event.ctrlKey || event.metaKey || event.altKey) return;
  const jump = {ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last()}[event.key];
  if (game.over && jump !== undefined) {
    event.preventDefault();
    show(jump);
  } else if (!game.over && !event.repeat && /^([a-z\d]|Escape)$/i.test(event.key)) {
    shortcut(event.key.toLowerCase());
  }
});
byId("back").onclick = () => show(at - 1);
byId("forward").onclick = () => show(at + 1);
byId("slider").oninput = (event) => show(+event.target.value);
byId("new").onclick = () => send("new");
byId("give-up").onclick = () => confirm("End this game and show all cards?") && send("give-up");

if (live) {
  ask("game").then((first) => { game = first; show(last()); }, (error) => complain(error.message));
} else {
  draw();
}
