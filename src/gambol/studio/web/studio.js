/* The page's state, and the controls that change it. The server does everything with motion. */
"use strict";

const FRAME_S = 1 / 30;
const EXAMPLES = ["walks forward and sits down", "jumps twice", "runs in a circle", "kicks with the left leg", "dances salsa", "waves hello"];
const $ = (id) => document.getElementById(id);
const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const newSeed = () => Math.floor(Math.random() * 1e6);
const rounded = (number) => Math.round(number * 100) / 100;

const viewer = new Viewer($("viewport"));
const undoStack = [];
let state = {
  blocks: [{ prompt: "a person walks forward and jumps", seconds: 4, seed: newSeed() }],
  selected: 0, variations: 1, path: [], loop: false, in_place: false, character: null, take: null, between: null,
  ...JSON.parse(localStorage.getItem("gambol-studio-1")),
};
let lastChanged = null;
let wanted = 0;
let shown = 0;

const block = () => state.blocks[state.take ? 0 : state.selected];
const say = (text) => ($("message").textContent = text);
const reporting = (action) => (...values) => action(...values).catch((error) => say(error.message));

function shot(variation = 0, format = "glb") {
  const { path, loop, in_place, between } = state;
  const blocks = state.blocks.map((each) => ({ ...each, seed: each.seed + variation }));
  return { blocks, path, loop, in_place, between, format, character: state.character?.id, take: state.take?.id };
}

/** One round of requests at a time; a reply that newer changes have overtaken is dropped. */
async function regenerate() {
  if (wanted++ !== shown) return;
  while (shown !== wanted) {
    const asked = wanted;
    try {
      const replies = Array.from({ length: state.variations }, async (_, n) => (await api.shot("/api/clip", shot(n))).arrayBuffer());
      const actors = await Viewer.load(await Promise.all(replies));
      if (asked !== wanted) continue;
      viewer.show(actors);
      say("");
    } catch (error) {
      if (asked === wanted) say(error.message);
    }
    shown = asked;
  }
}

/** Apply an edit. Edits in a row with the same `kind`, such as typing, undo as one. */
function change(edit, kind = null) {
  if (!kind || kind !== lastChanged) undoStack.push(structuredClone(state));
  lastChanged = kind;
  edit();
  refresh();
  regenerate();
}

function undo() {
  if (!undoStack.length) return;
  state = undoStack.pop();
  lastChanged = null;
  refresh();
  regenerate();
}

function refresh() {
  localStorage.setItem("gambol-studio-1", JSON.stringify(state));
  const values = { ...block(), variations: state.variations, from: state.between?.[0] ?? "", to: state.between?.[1] ?? "" };
  for (const [id, value] of Object.entries(values)) if ($(id) !== document.activeElement || !lastChanged) $(id).value = value;
  for (const id of ["loop", "in_place"]) $(id).checked = state[id];
  for (const role of ["character", "take"]) Object.assign($(`remove-${role}`), { hidden: !state[role], textContent: `× ${state[role]?.name}` });
  document.body.classList.toggle("editing", Boolean(state.take));
  $("undo").disabled = !undoStack.length;
  $("remove").disabled = state.blocks.length < 2;
  $("clear-path").hidden = !state.path.length;
  $("command").textContent = "";
  $("keep").replaceChildren(...Array.from({ length: state.variations - 1 }, (_, n) => make("button", {
    textContent: `Keep ${n + 2}`,
    onclick: () => change(() => Object.assign(state, { blocks: shot(n + 1).blocks, variations: 1 })),
  })));
  $("blocks").replaceChildren(...(state.take ? [selection()] : state.blocks.map(blockElement)));
  viewer.showPath(state.take ? [] : state.path);
}

function selection() {
  const [from, to] = (state.between ?? [0, 0]).map((time) => (100 * time) / state.take.seconds);
  const element = make("div", { className: "selection" });
  Object.assign(element.style, { marginLeft: `${from}%`, width: `${to - from}%` });
  return element;
}

function blockElement(each, index) {
  const element = make("div", { className: index === state.selected ? "block selected" : "block" });
  const label = make("button", { textContent: `${each.seconds} s · ${each.prompt}` });
  const grip = make("div", { className: "grip", title: "Drag to resize" });
  element.style.flexGrow = each.seconds;
  label.onclick = () => {
    [state.selected, lastChanged] = [index, null];
    viewer.seek(state.blocks.slice(0, index).reduce((sum, earlier) => sum + earlier.seconds, 0));
    refresh();
  };
  grip.onpointerdown = (down) => {
    const [start, perPixel] = [each.seconds, each.seconds / element.offsetWidth];
    drag((move) => (each.seconds = Math.max(0.5, Math.round(10 * (start + (move.clientX - down.clientX) * perPixel)) / 10)));
  };
  element.append(label, grip);
  return element;
}

function drag(edit) {
  const kind = Symbol();
  onpointermove = (move) => change(() => edit(move), kind);
  onpointerup = onpointercancel = () => (onpointermove = null);
}

const openFile = reporting(async (file, role) => {
  if (!file) return;
  const entry = await api.upload(file, role);
  change(() => Object.assign(state, { [role]: entry }, role === "take" && { between: null }));
});

const download = reporting(async (format) => {
  const url = URL.createObjectURL(await (await api.shot("/api/clip", shot(0, format))).blob());
  make("a", { href: url, download: `clip.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60000);
});

function setPlaying(playing) {
  viewer.playing = playing;
  $("play").textContent = playing ? "Pause" : "Play";
}

function pauseAt(time) {
  setPlaying(false);
  viewer.seek(time);
}

$("examples").append(...EXAMPLES.map((text) => make("button", {
  textContent: text,
  onclick: () => change(() => (block().prompt = `a person ${text}`)),
})));
$("prompt").oninput = ({ target }) => change(() => (block().prompt = target.value), "prompt");
for (const id of ["seconds", "seed"]) {
  $(id).oninput = ({ target }) => target.value && change(() => (block()[id] = target.valueAsNumber), id);
}
$("from").oninput = $("to").oninput = () => {
  const span = [$("from").valueAsNumber, $("to").valueAsNumber];
  if (span[0] < span[1]) change(() => (state.between = span), "span");
};
for (const id of ["loop", "in_place"]) $(id).onchange = ({ target }) => change(() => (state[id] = target.checked));
for (const role of ["character", "take"]) {
  $(role).onchange = ({ target }) => openFile(target.files[0], role).then(() => (target.value = ""));
  $(`remove-${role}`).onclick = () => change(() => (state[role] = null));
}
$("variations").onchange = ({ target }) => change(() => (state.variations = Number(target.value)));
$("reroll").onclick = () => change(() => (block().seed = newSeed()));
$("add").onclick = () => {
  change(() => state.blocks.splice(++state.selected, 0, { prompt: "a person stands still", seconds: 3, seed: newSeed() }));
  $("prompt").select();
};
$("remove").onclick = () => change(() => {
  state.blocks.splice(state.selected, 1);
  state.selected = Math.max(state.selected - 1, 0);
});
$("undo").onclick = undo;
$("blocks").onpointerdown = (down) => {
  const { left, width } = $("blocks").getBoundingClientRect();
  const timeAt = ({ clientX }) => Math.floor(100 * Math.min(Math.max((clientX - left) / width, 0), 1) * state.take.seconds) / 100;
  if (state.take) drag((move) => {
    const span = [timeAt(down), timeAt(move)].sort((a, b) => a - b);
    state.between = span[1] - span[0] > 0.15 ? span : null;
  });
};

$("clear-path").onclick = () => change(() => (state.path = []));
$("draw").onchange = ({ target }) => {
  document.body.classList.toggle("drawing", target.checked);
  viewer.follow = $("follow").checked && !target.checked;
};
$("follow").onchange = ({ target }) => (viewer.follow = viewer.stale = target.checked);
$("viewport").addEventListener("pointerdown", (down) => {
  $("viewport").onclick = (up) => {
    const point = $("draw").checked && Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) < 5 && viewer.floorPoint(up);
    if (point) change(() => state.path.push(point.map(rounded)));
  };
});
ondragover = (event) => event.preventDefault();
ondrop = (event) => {
  event.preventDefault();
  const [file] = event.dataTransfer.files;
  openFile(file, /\.bvh$/i.test(file?.name) ? "take" : "character");
};

$("download-glb").onclick = () => download("glb");
$("download-bvh").onclick = () => download("bvh");
$("copy").onclick = reporting(async () => {
  const { command } = await (await api.shot("/api/command", shot())).json();
  $("command").textContent = command;
  await navigator.clipboard.writeText(command).catch(() => getSelection().selectAllChildren($("command")));
});

const KEYS = {
  " ": ($("play").onclick = () => setPlaying(!viewer.playing)),
  ArrowLeft: ($("back").onclick = () => pauseAt(viewer.time - FRAME_S)),
  ArrowRight: ($("forward").onclick = () => pauseAt(viewer.time + FRAME_S)),
  Home: () => pauseAt(0),
  End: () => pauseAt(viewer.duration),
};
onkeydown = (event) => {
  const typing = event.target.matches("textarea, select, input[type=number]");
  const pressing = event.key === " " && event.target.matches("button, input:not([type=range])");
  const action = event.ctrlKey || event.metaKey ? event.key === "z" && undo : KEYS[event.key];
  if (!action || typing || pressing) return;
  event.preventDefault();
  action();
};
$("scrub").oninput = ({ target }) => pauseAt(target.value * viewer.duration);
viewer.onframe = () => {
  $("scrub").value = viewer.time / viewer.duration || 0;
  $("clock").textContent = `${viewer.time.toFixed(2)} / ${viewer.duration.toFixed(2)} s`;
};

api.forgetFilesExcept([state.character?.id, state.take?.id]);
refresh();
regenerate();
