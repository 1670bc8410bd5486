"use strict";
// The server decides everything; this draws what it sends. Text is only ever set as text.

const SHAPES = ["●", "★", "▲", "■", "◆"];
const FORMATS = {".jsonl": "JSON lines", "-live3.json": "Hanab Live 3", "-live4.json": "Hanab Live 4"};
const PAUSE = 550;  // Milliseconds for which each move of a reply stays on show.
const POLL = 1000;  // Milliseconds between questions to the coach.
const UNITS = {
  points: ["The points that it expects from each move, against its best move.", (x) => `${signed(x)} points`],
  probability: ["The probability that its network gives each move.", (x) => `${(100 * x).toFixed(1)}%`],
  raw: ["Its network's output for each move, against its best move. The unit is not known.", (x) => signed(x)],
};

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
const signed = (value) => value.toFixed(2).replace(/^-(0\.00$)?/, (_, zero) => zero ?? "−");
const whom = (seat) => game.names[seat] === "You" ? "you" : game.names[seat];
const whose = (seat) => game.names[seat] === "You" ? "Your" : `${game.names[seat]}'s`;
const sentence = (said) => `${game.names[said.by]} ${said.text}`;
// Each seat's latest move up to the position on show, in the order in which they were made.
const round = () => game.positions.slice(Math.max(1, at + 1 - game.names.length), at + 1).map(({said}) => said);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter((child) => child !== null));
  return element;
}

const caption = (text) => make("span", {className: "caption"}, text);

function legalMove(wanted) {
  const fits = (move) => Object.entries(wanted).every(([key, value]) => move[key] === value);
  return busy || game.over ? undefined : game.legal.find(fits);
}

function describe(move) {
  if ("slot" in move) return `${move.kind} card ${move.slot + 1}`;
  const named = move.kind === "colour" ? game.colours[move.value] : move.value + 1;
  return `hint ${named}` + (game.names.length > 2 ? ` to ${whom(move.seat)}` : "");
}

function whyNot(wanted) {
  const {tokens, hands} = game.positions[last()], held = hands[game.person].length;
  let reason = tokens ? "a hint must touch at least one card" : "no hint token is left";
  if (wanted.slot >= held) reason = `you hold only ${held}`;
  else if ("slot" in wanted) reason = `the team has all ${tokens} hint tokens, so there is none to win back`;
  return `You cannot ${describe(wanted)}: ${reason}.`;
}

function attempt(wanted) {
  const move = legalMove(wanted);
  if (move) send("move", {move: move.move});
  else if (!busy) complain(whyNot(wanted));
}

// The second click of a double click lands on the next turn's button, which it was not meant for.
const singleClick = (action) => (event) => event.detail > 1 || action();

// A button that is not allowed still takes the focus and a click, so that it can say why.
function moveButton(wanted, text, className = "") {
  const move = legalMove(wanted), title = move || busy ? "" : whyNot(wanted);
  const button = make("button", {className, title, ariaDisabled: String(!move), ariaLabel: describe(wanted)}, text);
  button.id = Object.values(wanted).join("-");
  button.dataset.move = move ? move.move : "";
  button.onclick = singleClick(() => attempt(wanted));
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
  return make("div", {className: "marks"},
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
      card.classList.toggle("aimed", on && Boolean(made.dataset.move) && slots[i].card[+(kind === "rank")] === value));
    return Object.assign(made, {onmouseenter: aim(true), onfocus: aim(true), onmouseleave: aim(false), onblur: aim(false)});
  };
  return make("div", {className: "row hints" + (verb === "h" && seat === target ? " target" : "")}, caption("Hint"),
    game.colours.map((_, c) => button("colour", c, SHAPES[c] + letter(c), "c" + c)),
    range(game.ranks).map((rank) => button("rank", rank, String(rank + 1))));
}

function hand(position, seat) {
  const slots = position.hands[seat], own = seat === game.person, fresh = touched(seat);
  const cards = slots.map((slot, index) => {
    const only = (possible) => possible.length === 1 ? possible[0] : null;
    const [colour, rank] = slot.card || [only(slot.colours), only(slot.ranks)];
    const buttons = own && !game.over ? make("div", {className: "actions"},
      moveButton({kind: "play", slot: index}, "Play"), moveButton({kind: "discard", slot: index}, "Discard")) : null;
    return make("div", {className: "slot" + (fresh.includes(index) ? " touched" : "")},
      face(colour, rank === null ? "?" : rank + 1, slot.card ? "" : "back", index + 1), marks(slot), buttons);
  });
  const onTurn = position.mover === seat && !(game.over && at === last());
  const said = round().find(({by}) => by === seat);
  const did = said ? make("p", {className: `note ${said.verb || ""}`, title: said.text}, said.text) : null;
  return make("section", {className: onTurn ? "on-turn" : ""},
    make("div", {className: "who"}, make("h2", {}, game.names[seat]), did),
    make("div", {className: "row"}, cards), own || game.over ? null : hintButtons(seat, slots, cards));
}

function board(position) {
  const gauge = (name, count, extra = null) => make("div", {}, make("dt", {}, name), make("dd", {}, String(count), extra));
  const pips = (count, most, full, empty) =>
    most > 10 ? null : make("small", {ariaHidden: "true"}, full.repeat(count) + empty.repeat(most - count));
  return [
    make("div", {className: "row stacks"}, caption("Stacks"), position.stacks.map((height, colour) =>
      make("div", {className: "slot"}, face(colour, height || "–", height ? "" : "empty")))),
    make("dl", {className: "gauges"},
      gauge("Points", position.stacks.reduce((a, b) => a + b)),
      gauge("Hints", position.tokens, pips(position.tokens, game.most.tokens, "●", "○")),
      gauge("Lives", position.lives, pips(position.lives, game.most.lives, "♥", "♡")),
      position.turns_left === null ? gauge("Deck", position.deck) : gauge("Turns left", position.turns_left)),
    make("div", {className: "row discards"}, caption(position.discards.length ? "Discards" : "No discards"),
      position.discards.map(([colour, rank]) => make("b", {className: "c" + colour}, letter(colour) + (rank + 1)))),
  ];
}

function advice(position) {
  const [note, format] = UNITS[position.unit] || ["A scripted player has a choice, but no values."];
  const worst = Math.min(-0.01, ...position.advice.map((move) => move.worth));
  const rows = position.advice.map((move, place) => {
    const made = move.move === game.moves[at], chosen = move.move === position.choice;
    if (!format && !made && !chosen) return null;
    const tags = [made && "move made", chosen && "its choice"].filter(Boolean).join(", ");
    const share = position.unit === "probability" ? move.worth : 1 - move.worth / worst;
    return make("tr", {className: made ? "made" : ""}, make("td", {}, format ? `${place + 1}.` : ""),
      make("td", {}, describe(move), tags ? [" ", make("em", {}, `(${tags})`)] : null),
      format ? [make("td", {}, make("meter", {value: share})), make("td", {}, format(move.worth))] : null);
  });
  return [
    make("h2", {}, `${whose(position.mover)} move, as ${game.adviser || "the agent"} sees it`),
    make("p", {id: "cost"}, verdict()),
    make("p", {className: "note"}, `${note} It sees only what that seat saw.`),
    make("div", {}, make("table", {}, rows)),
  ];
}

// A cost within two standard errors of nothing may be noise.
const costly = (cost) => Boolean(cost) && cost.points > 2 * cost.error && cost.points >= 0.005;
const amount = (cost) => make("span", {className: costly(cost) ? "cost" : ""}, `${cost.points.toFixed(2)} ± ${cost.error.toFixed(2)}`);

// What the coach says of the move that was made in the position on show.
function verdict() {
  const cost = game.coach?.costs[at];
  if (!cost) return [];
  if (cost.better.move === game.moves[at]) return ["The coach found no better move than the one made."];
  return ["The move made cost ", amount(cost), ` points. Better: ${describe(cost.better)}.`, costly(cost) ? "" : " That may be noise."];
}

function coachNote(found) {
  const {costs, refusal, working} = game.coach;
  if (refusal) return `The coach has nothing to say: ${refusal}`;
  if (working) return live ? `Working: ${costs.filter(Boolean).length} of ${costs.length} moves.`
    : "The coach had not finished when this page was written. Reload it when the command ends.";
  return (found ? "" : "No move clearly cost anything. ")
    + `In expected points, by what the player knew, if ${game.adviser || "the agent"} plays on.`;
}

function drawCoach() {
  byId("coach").hidden = !game.coach || busy;
  if (!game.coach) return;
  const worst = game.coach.costs.map((cost, number) => ({cost, number}))
    .filter(({cost, number}) => costly(cost) && game.coach.people.includes(game.positions[number].mover))
    .sort((a, b) => b.cost.points - a.cost.points).slice(0, 3);
  const list = byId("costliest"), shown = JSON.stringify([game.game, worst]);
  // The buttons are kept while they are the same, so that news from the coach swallows no click.
  if (list.dataset.shown !== shown) list.replaceChildren(...worst.map(({cost, number}) =>
    make("li", {}, make("button", {id: `costly-${number}`, onclick: () => step(number)},
      `Move ${number + 1}: ${sentence(game.positions[number + 1].said)} `, amount(cost)))));
  list.dataset.shown = shown;
  byId("coach-note").textContent = coachNote(worst.length);
  byId("cost")?.replaceChildren(...verdict());
}

async function askCoach() {
  if (!game?.coach?.working || busy) return;
  const news = await ask("coach").catch(() => null);
  if (!news?.coach || news.game !== game.game || busy) return;
  game.coach = news.coach;
  drawCoach();
  drawLog();
}

// The latest move, after any misplay of this round: a lost life must outlast the partners' replies.
function status(position) {
  if (verb === "h") return [`Hint to ${whom(target)}: type a colour's letter or a rank.`];
  if (verb) return [`${verb === "p" ? "Play" : "Discard"} which card? Type its number.`];
  const ended = game.over && at === last();
  const news = round().filter((said) => said === position.said ? !ended || said.verb === "misplayed"
    : !game.over && said.verb === "misplayed");
  let next = game.over ? `Next to move: ${whom(position.mover)}.` : "Your turn.";
  if (ended) next = game.ending;
  else if (busy) next = "";
  return [...news.map((said) => make("span", {className: said.verb || ""}, `${sentence(said)}. `)), make("b", {}, next)];
}

function drawLog() {
  const log = byId("log"), shown = log.children.length, recent = round();
  const costOf = (number) => {
    const cost = game.coach?.costs[number];
    if (!cost) return null;
    return cost.better.move === game.moves[number] ? " · no cost found" : [" · cost ", amount(cost)];
  };
  log.replaceChildren(...game.positions.slice(1, at + 1).map(({said}, number) =>
    make("li", {className: `${said.verb || ""} ${recent.includes(said) ? "recent" : ""}`}, sentence(said), costOf(number))).reverse());
  if (shown !== at) log.scrollTop = 0;
}

// The files come with the game, so a tab gives the game that it shows, whatever the server has dealt since.
function downloads() {
  return Object.keys(FORMATS).filter((end) => game.exports?.[end]).flatMap((end, index) => [
    index ? ", " : "Download: ",
    make("a", {download: `game-${game.game}${end}`,
      href: "data:application/octet-stream," + encodeURIComponent(game.exports[end])}, FORMATS[end]),
  ]);
}

function draw() {
  const position = game.positions[at], focused = document.activeElement.id;
  const bottom = game.person ?? 0, seats = game.names.length, links = downloads();
  byId("play-area").className = seats > 3 ? "crowded" : "";
  byId("others").replaceChildren(...range(seats - 1).map((i) => hand(position, (bottom + 1 + i) % seats)));
  byId("own").replaceChildren(hand(position, bottom));
  byId("board").replaceChildren(...board(position));
  drawLog();
  byId("status").replaceChildren(...status(position));
  byId("unsaved").hidden = !game.unsaved;
  byId("unsaved").textContent = game.unsaved ? `${game.unsaved} You can play on, and download each game at its end.` : "";
  byId("advice").hidden = !position.advice || busy;
  byId("advice").replaceChildren(...(position.advice ? advice(position) : []));
  drawCoach();
  byId("review").hidden = !game.over;
  Object.assign(byId("slider"), {max: last(), value: at});
  byId("counter").textContent = `${at} of ${last()}`;
  byId("give-up").hidden = !live || game.over;
  byId("new").hidden = !live || !game.over;
  byId("keys").textContent = game.over ? "Keys: ← and → step through the game; Home and End jump."
    : "Keys: P or D, then a card's number. H, then a colour's letter or a rank"
      + (seats > 2 ? "; H again for the next player." : ".");
  byId("exports").hidden = !links.length;
  byId("exports").replaceChildren(...links);
  if (focused) byId(focused)?.focus({preventScroll: true});
}

function show(position) {
  at = Math.max(0, Math.min(position, last()));
  draw();
}

function complain(message) {
  Object.assign(byId("error"), {textContent: message, hidden: !message});
}

function step(position) {
  complain("");
  show(position);
}

async function ask(route, body) {
  const post = {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(body)};
  const reply = await fetch(`api/${route}${location.search}`, body && post).catch(() => {
    throw new Error("The game's server does not answer. Is `jaxmarl-coop play` still running?");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

async function send(route, more) {
  if (busy) return;
  busy = true;
  verb = null;
  complain("");
  try {
    game = await ask(route, {game: game.game, turn: game.moves.length, ...more});
    // At least one pause, even without motion: a doubled tap or Enter has no click count to go by.
    const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
    if (route === "move") do {
      show(still ? last() : at + 1);
      await new Promise((resume) => setTimeout(resume, PAUSE));
    } while (at + 1 < last());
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
  complain("");
  if (wanted) attempt(wanted);
  if (busy) return;
  if (key === "h") {
    const next = (seat) => (seat + 1) % game.names.length;
    target = verb === "h" && next(target) !== game.person ? next(target) : next(game.person);
  }
  verb = !wanted && ["p", "d", "h"].includes(key) ? key : null;
  draw();
}

addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && !event.target.closest("#review")) event.preventDefault();
  if (!game || busy || event.ctrlKey || event.metaKey || event.altKey) return;
  const jump = {ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: last()}[event.key];
  if (game.over && jump !== undefined) {
    event.preventDefault();
    step(jump);
  } else if (!game.over && !event.repeat && /^([a-z\d]|Escape)$/i.test(event.key)) {
    shortcut(event.key.toLowerCase());
  }
});
byId("back").onclick = () => step(at - 1);
byId("forward").onclick = () => step(at + 1);
byId("slider").oninput = (event) => step(+event.target.value);
byId("new").onclick = singleClick(() => send("new"));
byId("give-up").onclick = singleClick(() => !busy && confirm("End this game and show all cards?") && send("give-up"));

if (live) {
  ask("game").then((first) => { game = first; show(last()); }, (error) => complain(error.message));
  setInterval(askCoach, POLL);
} else {
  draw();
}
