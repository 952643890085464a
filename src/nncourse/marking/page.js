// The marking page. A *pile* is identical answers with the same mark, which are marked as one.
// Only what the server sends in a field named `…html` is ever set as HTML.

const $ = (id) => document.getElementById(id);
const POLL_MS = 4000, RETRY_MS = 3000, TYPING_MS = 1000, FETCHED_AHEAD = 3;
const PICTURES = [".png", ".jpg", ".jpeg", ".gif", ".webp"];

let marker = settings.login || localStorage.getItem("nncourse-marker") || "";
let topics = [], question = null, piles = [], pile = null;
let shown = null; // the content of `pile`, once it is on screen: nothing is marked unseen
let trail = [], crowded = false, choosingItem = false, picked = -1, typing = 0, saves = 0;
const queue = []; // marks on their way to the server, oldest first
const versions = new Map(); // by answer: the last that this marker has seen
const contents = new Map(), apart = new Set();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
const number = (value) => String(Math.round(value * 100) / 100);
const withCode = (text) => text.split(/`([^`]+)`/).map((part, n) => (n % 2 ? element("code", {}, part) : part));
const address = (what, query) => `${location.pathname}/${what}?${new URLSearchParams(query)}`;

async function ask(what, query = {}, body = undefined) {
  const headers = { "X-XSRFToken": settings.xsrf };
  const request = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
  const reply = await fetch(address(what, query), { ...request, signal: AbortSignal.timeout(120_000) })
    .catch(() => Promise.reject(new Error("Jupyter does not answer.")));
  if (reply.ok) return reply.json();
  if (reply.status === 403) throw new Error("You are signed out. Sign in to Jupyter in another tab.");
  const said = await reply.json().catch(() => ({ message: `Jupyter answers ${reply.status}.` }));
  throw Object.assign(new Error(said.message), { final: reply.status === 409 });
}

function alarm(text) {
  $("alarm").hidden = !text;
  $("alarm").textContent = text;
}

// Saving

function give(change) {
  if (!shown) return;
  clearTimeout(typing);
  typing = 0;
  const { score, items } = { ...pile[0], ...change };
  const mark = { score, items, note: (change.note ?? $("note").value).trim() };
  const awaiting = score === null && (pile[0].awaiting || pile[0].score !== null);
  for (const answer of pile) Object.assign(answer, mark, { awaiting, by: score === null ? "" : marker });
  if ("note" in change) $("note").value = mark.note;
  queue.push({ topic: question.key, answers: [...pile], mark: { ...mark, rubric: question.rubric } });
  saves++;
  drawMark();
  if (queue.length === 1) send();
}

async function send() {
  while (queue.length) {
    const { topic, answers, mark } = queue[0];
    const seen = Object.fromEntries(answers.map(({ id }) => [id, versions.get(id)]));
    let reply;
    try {
      reply = await ask("mark", {}, { topic, seen, mark, by: marker });
    } catch (error) {
      if (!error.final) {
        alarm(`Not saved. ${error.message} Keep this page open: it will keep trying.`);
        drawSaved();
        await new Promise((resume) => setTimeout(resume, RETRY_MS));
        continue;
      }
      reply = { refused: error.message };
    }
    alarm("");
    const sent = queue.shift();
    saves++;
    if (reply.refused) refuse(sent, reply.refused);
    else for (const { id, version } of reply.answers) versions.set(id, version);
    drawSaved();
  }
  if ($("refusals").children.length) poll();
}

function refuse({ topic, answers, mark }, reason) {
  const same = (other) => other.answers.some((answer) => answers.includes(answer));
  const last = queue.findLast(same)?.mark ?? mark; // it builds on what was refused
  queue.splice(0, Infinity, ...queue.filter((other) => !same(other)));
  const what = [last.score !== null && `mark of ${number(last.score)}`, last.note && `comment “${last.note}”`];
  const look = async () => (row.remove(), drawSaved(), openTopic(topic, answers[0].id));
  const row = element("div", {}, `Your ${what.filter(Boolean).join(" and ") || "change"} was not saved. ${reason}`,
    element("button", { onclick: look }, "Look at it"),
    element("button", { onclick: () => (row.remove(), drawSaved()) }, "Dismiss"));
  $("refusals").append(row);
  crowded = true;
  if (pile?.some((answer) => answers.includes(answer))) {
    shown = null;
    openTopic(topic, pile[0].id);
  }
}

const finishTyping = () => typing && give({});
const allSent = async () => { while (queue.length) await new Promise((resume) => setTimeout(resume, 20)); };

// Loading

function take(fresh, keep) {
  const known = new Map(piles.flat().map((answer) => [answer.id, answer]));
  const kept = new Set(keep?.map(({ id }) => id)), grouped = new Map();
  const near = piles.slice(Math.max(0, piles.indexOf(keep)), piles.indexOf(keep) + FETCHED_AHEAD + 1).flat();
  for (const answer of fresh.answers) {
    const { id, version, likeness, score, items, note, awaiting } = answer;
    if (keep && version !== versions.get(id) && near.includes(known.get(id))) crowded = true;
    if (kept.has(id)) { // what is on screen never changes under the marker's hands
      grouped.set("kept", keep);
      continue;
    }
    versions.set(id, version);
    const key = JSON.stringify([apart.has(id) ? id : likeness, score, items, note, awaiting]);
    if (!grouped.has(key)) grouped.set(key, []);
    grouped.get(key).push(answer);
  }
  question = fresh;
  piles = [...grouped.values()];
}

async function openTopic(key, id) {
  finishTyping();
  shown = null;
  await allSent();
  try {
    const fresh = await ask("question", { topic: key });
    if (key !== question?.key) trail = [];
    take(fresh);
  } catch (error) {
    return alarm(error.message);
  }
  alarm("");
  history.replaceState(null, "", `${location.pathname}?${new URLSearchParams({ topic: key })}`);
  $("question").innerHTML = question.question_html;
  $("model").innerHTML = question.model_html;
  $("model").parentNode.hidden = !question.model_html;
  const first = pileOf(id) ?? piles.find(([answer]) => answer.awaiting) ?? piles[0];
  return first ? show(first) : start();
}

async function poll() {
  if (!shown || queue.length || document.hidden || $("editing").open) return;
  const before = [saves, question];
  const fresh = await ask("question", { topic: question.key }).catch(() => null);
  if (!fresh || !shown || saves !== before[0] || question !== before[1] || $("editing").open) return;
  const rubricChanged = JSON.stringify(fresh.rubric) !== JSON.stringify(question.rubric);
  if (rubricChanged) return typing || openTopic(question.key, pile[0].id);
  take(fresh, pile);
  drawProgress();
}

function content([{ id }]) {
  const key = id + versions.get(id);
  if (!contents.has(key)) {
    contents.set(key, ask("answer", { topic: question.key, answer: id }));
    contents.get(key).catch(() => contents.delete(key));
    if (contents.size > 40) contents.delete(contents.keys().next().value);
  }
  return contents.get(key);
}

// Moving

const pileOf = (id) => piles.find((other) => other.some((answer) => answer.id === id));

function waiting() {
  const at = piles.indexOf(pile);
  return [...piles.slice(at + 1), ...piles.slice(0, Math.max(at, 0))].filter(([answer]) => answer.awaiting);
}

function go(to) {
  if (!to) return;
  trail.push(pile[0].id);
  show(to);
}

async function next() {
  const left = waiting();
  // Another marker is at work just here, so move well away from them.
  const to = left[crowded ? Math.floor(left.length * (0.3 + 0.4 * Math.random())) : 0];
  crowded = false;
  if (to) return go(to);
  shown = null;
  await allSent();
  start(question.key);
}

// The first question after `after` that has anything left, or else the closing summary.
async function start(after, wanted) {
  try {
    ({ topics } = await ask("topics"));
    const at = topics.findIndex(({ key }) => key === after);
    const left = [...topics.slice(at + 1), ...topics.slice(0, at + 1)].find((topic) => topic.left);
    const to = topics.find(({ key }) => key === wanted) ?? left;
    if (to) return openTopic(to.key);
    [document.querySelector("main").hidden, $("done").hidden] = [true, false];
    drawTopics("");
    const advice = element("p", { className: "soft" }, "To look over the marks, choose a question above or press ←.");
    $("done").replaceChildren(element("h2", {}, "Nothing awaits a mark"), advice);
    const { final, not_final } = await ask("finality");
    advice.before(element("p", {}, ...withCode(`Final marks, ready for \`nncourse export\`: ${final}.`)),
      ...not_final.map(([why, count]) => element("p", {}, ...withCode(`Not final for ${count}: ${why}.`))));
  } catch (error) {
    alarm(error.message);
  }
}

// Drawing

async function show(to) {
  [pile, shown, picked] = [to, null, -1];
  const [answer] = pile;
  $("note").value = answer.note;
  $("work").focus({ preventScroll: true });
  $("answer").dataset.empty = "…";
  for (const id of ["answer", "output", "notes", "files"]) $(id).replaceChildren();
  drawMark();
  const got = await content(pile).catch((error) => alarm(error.message));
  if (!got || pile !== to) return;
  shown = got;
  if (!queue.length) alarm("");
  [document.querySelector("main").hidden, $("done").hidden] = [false, true];
  $("answer").innerHTML = got.answer_html;
  $("answer").dataset.empty = got.files.length ? "" : "Nothing was written here.";
  $("beside").hidden = question.key === "whole";
  drawOutput();
  $("notes").replaceChildren(...[...question.faults, ...got.notes].map((note) => element("p", { className: "notice" }, ...withCode(note))));
  $("files").replaceChildren(...got.files.flatMap((suffix, n) => {
    const src = address(n, { topic: question.key, answer: answer.id }), title = `File ${n + 1} (${suffix || "no type"})`;
    const preview = suffix === ".pdf" ? element("iframe", { src: `${src}#navpanes=0&view=FitH`, title }) : PICTURES.includes(suffix) ? element("img", { src, alt: title }) : "";
    return [element("a", { href: src }, title), preview];
  }));
  const when = (at) => new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  $("history").replaceChildren(...got.history.map(({ by, at, score }) => element("div", {}, `${by}${score === null ? "" : ` gave ${number(score)}`}, ${when(at)}`)));
  $("formgrader").href = `${settings.base}formgrader/submissions/${got.formgrader}/`;
  $("work").scrollTop = 0;
  if ($("response").getBoundingClientRect().top < 0) $("response").scrollIntoView();
  $("work").focus({ preventScroll: true });
  drawMark();
  for (const ahead of waiting().slice(0, FETCHED_AHEAD)) content(ahead);
}

function drawOutput(whole) {
  $("showing").textContent = whole ? "Their notebook" : "Their output";
  $("output").innerHTML = whole || shown.output_html || '<p class="soft">None was handed in.</p>';
}

// What each key would give this pile.
function choices() {
  const [answer] = pile, { items } = question.rubric, most = answer.points;
  const plain = (key, text, score) => ({ key, text, points: number(score), mark: { score, items: [] }, on: answer.score === score && !answer.items.length });
  const offer = (key, text, { score, items, note }) => ({ key, text, points: score === null ? "" : number(score), mark: { score, items, note } });
  const found = [plain("0", "Full marks", most)];
  items.slice(0, 9).forEach((item, place) => {
    const on = answer.items.includes(place);
    const chosen = on ? answer.items.filter((n) => n !== place) : [...answer.items, place].sort();
    const sum = chosen.reduce((total, n) => total + items[n].points, items.some(({ points }) => points > 0) ? 0 : most);
    const score = chosen.length ? Math.min(most, Math.max(0, Math.round(sum * 1e6) / 1e6)) : null;
    const points = item.points > 0 ? `+${item.points}` : String(item.points).replace("-", "−");
    found.push({ ...item, key: String(place + 1), place, points, on, mark: { score, items: chosen } });
  });
  if (!items.length) found.push(plain("h", "Half marks", most / 2));
  found.push(plain("x", "No marks", 0));
  if (answer.awaiting) {
    const twin = piles.find(([other]) => other.likeness === answer.likeness && !other.awaiting && other.score !== null);
    if (answer.score !== null) found.push(offer("k", `Keep ${answer.by}’s mark`, answer));
    else if (twin) found.push(offer("k", "As an identical answer got", twin[0]));
    else if (answer.auto !== null) found.push(offer("k", "Keep the automatic mark", { score: answer.auto, items: [] }));
    if (shown?.replaced) found.push(offer("r", `Go back to ${shown.replaced.by}’s`, shown.replaced));
  }
  return found;
}

function button(key, ...children) {
  const made = element("button", {}, ...children);
  made.dataset.key = key;
  return made;
}

function drawMark() {
  const [answer] = pile;
  const rows = choices().map(({ key, text, feedback, points, on, place }) => {
    const words = element("span", {}, ...withCode(text), element("small", {}, ...withCode(feedback ?? "")));
    const choice = button(key, element("kbd", {}, key.toUpperCase()), words, element("b", {}, points));
    choice.ariaPressed = Boolean(on);
    const edit = place === undefined ? "" : element("button", { className: "edit", title: "Edit this item", onclick: () => editItem(place) }, "✎");
    return element("div", { className: "choice" }, choice, edit);
  });
  if (question.editable && question.rubric.items.length < 9) {
    rows.push(element("div", { className: "choice soft" }, button("a", element("kbd", {}, "A"), "Add an item")));
  }
  $("choices").replaceChildren(...rows);
  if (document.activeElement !== $("score")) $("score").value = answer.score === null ? "" : number(answer.score);
  $("score").placeholder = answer.auto === null ? "–" : number(answer.auto);
  $("most").textContent = `/ ${number(answer.points)}`;
  $("status").textContent = answer.awaiting ? "Awaits a mark" : answer.by ? `Marked by ${answer.by}` : "Automatic";
  $("commenting").hidden = !answer.commentable;
  $("copies").hidden = pile.length < 2;
  $("copies").replaceChildren(element("b", {}, `${pile.length} identical`), ", marked as one ", element("kbd", {}, "U"));
  drawReuse();
  drawProgress();
  drawSaved();
}

// The comments on this question's other answers that fit what has been typed, the commonest first.
function reusable() {
  const counts = new Map(), words = $("note").value.toLowerCase().split(/\s+/);
  for (const [{ note }] of piles.filter((other) => other !== pile)) counts.set(note, (counts.get(note) ?? 0) + 1);
  const fits = (note) => note && note !== $("note").value && words.every((word) => note.toLowerCase().includes(word));
  return [...counts.keys()].filter(fits).sort((a, b) => counts.get(b) - counts.get(a)).slice(0, 5);
}

function drawReuse() {
  const reuse = (note, n) => element("button", { className: n === picked ? "picked" : "", onclick: () => give({ note }) }, note);
  $("reuse").replaceChildren(...reusable().map(reuse));
}

function drawProgress() {
  const all = piles.flat(), left = all.filter(({ awaiting }) => awaiting).length;
  Object.assign(topics.find(({ key }) => key === question.key) ?? {}, { left });
  $("place").textContent = `Answer ${piles.indexOf(pile) + 1} of ${piles.length}`;
  $("progress").textContent = `${all.length - left} of ${all.length} marked`;
  $("bar").firstChild.style.width = `${100 * (1 - left / all.length)}%`;
  if (document.activeElement !== $("topics")) drawTopics(question.key);
}

function drawTopics(chosen) {
  $("topics").replaceChildren(...topics.map(({ key, title, left }) => new Option(`${title.replaceAll("`", "")} · ${left ? `${left} left` : "done"}`, key)));
  $("topics").value = chosen;
}

function drawSaved() {
  const lost = $("refusals").children.length + ($("alarm").hidden ? 0 : queue.length);
  $("saved").textContent = lost ? `${lost} not saved` : queue.length || typing ? "Saving…" : saves ? "✓ Saved" : "";
  $("saved").className = lost ? "unsaved" : "";
  $("marker").textContent = marker;
}

// Dialogs

function editItem(place) {
  const item = question.rubric.items[place], form = $("editing").firstChild, seen = question.rubric;
  form.points.value = item ? (item.points > 0 ? "+" : "") + item.points : "";
  [form.text.value, form.feedback.value] = [item?.text ?? "", item?.feedback ?? ""];
  const got = piles.flat().filter(({ items }) => items.includes(place)).length;
  $("reach").textContent = "It is saved in the source notebook. " + (got ? `The answers that got it (${got}) follow a change, and await a new mark if you remove it.` : "");
  [$("remove").hidden, $("fault").hidden] = [!item, true];
  const save = async (item) => {
    try {
      await allSent();
      await ask("item", {}, { topic: question.key, seen, place, item });
      $("editing").close();
      openTopic(question.key, pile[0].id);
    } catch (error) {
      Object.assign($("fault"), { hidden: false, textContent: `Not saved. ${error.message}` });
    }
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    save({ points: Number(form.points.value.replace(",", ".")), text: form.text.value, feedback: form.feedback.value });
  };
  $("remove").onclick = () => save(null);
  $("cancel").onclick = () => $("editing").close();
  $("editing").showModal();
}

function askName() {
  const field = $("naming").firstChild.marker;
  field.value = marker || settings.account || "";
  $("naming").onclose = () => {
    marker = field.value.trim() || marker;
    if (!marker) return askName();
    localStorage.setItem("nncourse-marker", marker);
    drawSaved();
    $("work").focus();
  };
  $("naming").showModal();
  field.select();
}

// Keys. Each button presses one.

function stepTopic(step) {
  const at = topics.findIndex(({ key }) => key === $("topics").value);
  if (topics.length) openTopic(topics.at((at + step) % topics.length).key);
}

const ALWAYS = {
  "?": () => $("help").showModal(),
  name: () => settings.login || askName(),
  "[": () => stepTopic(-1),
  "]": () => stepTopic(1),
};
const MOVES = {
  Enter: next,
  ArrowRight: () => go(piles[piles.indexOf(pile) + 1]),
  ArrowLeft: () => show(pileOf(trail.pop()) ?? piles[piles.indexOf(pile) - 1] ?? pile),
};
const ON_AN_ANSWER = {
  Backspace: () => give({ score: null, items: [] }),
  s: () => ($("score").focus(), $("score").select()),
  c: () => $("note").focus(),
  a: () => question.editable && question.rubric.items.length < 9 && editItem(question.rubric.items.length),
  e: () => {
    choosingItem = question.rubric.items.length > 0;
    if (choosingItem) $("status").textContent = "Edit which item?";
  },
  u: () => {
    const singles = pile.map((answer) => (apart.add(answer.id), [answer]));
    piles.splice(piles.indexOf(pile), 1, ...singles);
    show(singles[0]);
  },
  w: async () => {
    if ($("showing").textContent === "Their notebook") return drawOutput();
    const asked = shown, got = await ask("notebook", { topic: question.key, answer: pile[0].id }).catch((error) => alarm(error.message));
    if (got && shown === asked) drawOutput(got.html);
  },
};

function press(key) {
  finishTyping();
  const editing = choosingItem, choice = shown && choices().find((choice) => choice.key === key);
  choosingItem = false;
  if (editing) {
    drawMark();
    if (choice?.place !== undefined) editItem(choice.place);
  } else if (ALWAYS[key]) ALWAYS[key]();
  else if (!$("done").hidden) return key === "ArrowLeft" && (pile ? openTopic(question.key, pile[0].id) : stepTopic(1));
  else if (MOVES[key] && (shown || !$("alarm").hidden)) MOVES[key]();
  else if (choice) give(choice.mark);
  else if (ON_AN_ANSWER[key] && shown) ON_AN_ANSWER[key]();
  else return false;
  return true;
}

function typedScore() {
  const typed = $("score").value.trim(), score = typed ? Number(typed.replace(",", ".")) : null;
  const fits = score === null || (score >= 0 && score <= pile[0].points);
  $("score").setCustomValidity(fits ? "" : `Not saved: a score is from 0 to ${pile[0].points}.`);
  const changed = typed !== (pile[0].score === null ? "" : number(pile[0].score));
  if (fits && changed) give(score === null ? { score, items: [] } : { score });
  return $("score").reportValidity();
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event, field = target === $("note") || target === $("score");
  if (document.querySelector("dialog[open]") || event.isComposing || event.metaKey) return;
  if ((event.ctrlKey || event.altKey) && !"[]".includes(key)) return; // some keyboards need AltGr
  if (field && (key === "Escape" || (key === "Enter" && !event.shiftKey))) {
    event.preventDefault();
    if (target === $("score") && key === "Escape") $("score").value = pile[0].score === null ? "" : number(pile[0].score);
    if (target === $("score") && !typedScore()) return;
    if (key === "Enter" && picked >= 0) give({ note: reusable()[picked] });
    picked = -1;
    $("work").focus({ preventScroll: true });
    drawReuse();
    if (key === "Enter" && !pile[0].awaiting) press(key);
  } else if (target === $("note") && (key === "ArrowUp" ? picked >= 0 : key === "ArrowDown" && reusable().length)) {
    event.preventDefault();
    picked = Math.min(picked + (key === "ArrowUp" ? -1 : 1), reusable().length - 1);
    drawReuse();
  } else if (!field && !target.matches("select") && !(key === "Enter" && target.matches("button, a, summary"))) {
    const digit = !event.shiftKey && /^Digit(\d)$/.exec(event.code); // French keyboards shift their digits
    const name = digit && !"[]".includes(key) ? digit[1] : key.length === 1 ? key.toLowerCase() : key;
    if (key !== "Shift" && (!event.repeat || key.startsWith("Arrow")) && press(name)) event.preventDefault();
  }
});
document.addEventListener("mousedown", (event) => {
  // A button takes no focus, so that Enter goes on meaning "next".
  if (event.target.closest("button") && !event.target.closest("dialog")) event.preventDefault();
});
document.addEventListener("click", (event) => {
  const key = event.target.closest("[data-key]")?.dataset.key;
  if (key || (event.detail && event.target.closest("summary"))) $("work").focus({ preventScroll: true });
  if (key && $("score").reportValidity()) press(key);
});
$("score").onchange = typedScore;
$("score").oninput = () => $("score").setCustomValidity("");
$("note").onblur = finishTyping;
$("note").oninput = () => {
  clearTimeout(typing);
  [typing, picked] = [setTimeout(finishTyping, TYPING_MS), -1];
  drawReuse();
  drawSaved();
};
$("topics").onchange = () => openTopic($("topics").value);
addEventListener("beforeunload", (event) => {
  finishTyping();
  if (queue.length) event.preventDefault();
});

if (matchMedia("(max-width: 1100px)").matches) $("model").parentNode.open = false;
if (!marker) askName();
drawSaved();
setInterval(poll, POLL_MS);
start(null, new URLSearchParams(location.search).get("topic"));
history.replaceState(null, "", location.pathname); // without the token
