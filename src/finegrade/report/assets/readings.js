// The evidence of one task: who met whom, and every reading.

const MAX_GRID = 24; // candidates; past this, a list is easier to read
const nameOf = (index) => `#${index}`;

/** For each pair that met, the first one's lead in every reading, whichever slot it had. */
function leadsOf(readings) {
  const leads = new Map();
  const add = (key, lead) => leads.get(key)?.push(lead) ?? leads.set(key, [lead]);
  for (const { slots, scores } of readings) {
    if (slots.length !== 2 || !scores) continue;
    add(`${slots[0]} ${slots[1]}`, scores[0] - scores[1]);
    add(`${slots[1]} ${slots[0]}`, scores[1] - scores[0]);
  }
  return leads;
}

function meetingsView(record, show) {
  const leads = leadsOf(record.readings ?? []);
  if (!leads.size) return null;
  const widest = most([...leads.values()].map((own) => Math.abs(mean(own)))) || 1;
  const cell = (a, b) => {
    const own = leads.get(`${a} ${b}`);
    if (!own) return a === b ? "" : h("span.hint", "·");
    const lead = mean(own);
    const title = `${nameOf(a)} against ${nameOf(b)}: ${own.length} readings`;
    const look = { title, "--share": Math.abs(lead) / widest, onclick: () => show([a, b]) };
    return h(`button.lead.${lead < 0 ? "bad" : "good"}`, look, (lead > 0 ? "+" : "") + fixed(lead));
  };
  const order = record.ranking ?? [0, 1];
  if (order.length > MAX_GRID) {
    const pairs = [...leads.keys()].map((key) => key.split(" ").map(Number)).filter(([a, b]) => a < b);
    const draw = ([a, b]) => h("span.pair", `${nameOf(a)} – ${nameOf(b)}`, cell(a, b));
    return section("Who met whom", "the first one's mean lead", paged(pairs, draw));
  }
  const rows = order.map((a) => [nameOf(a), ...order.map((b) => cell(a, b))]);
  const hint = "the row's mean lead over the column; click one for its readings";
  return section("Who met whom", hint, h(".meetings", table(["", ...order.map(nameOf)], rows)));
}

function readingView(record, reading) {
  const { slots, scores, distributions = [], error } = reading;
  const who = known(reading.step) ? `step ${reading.step}` : slots.map(nameOf).join(" v ");
  const hints = [
    reading.repeat > 0 && `repeat ${reading.repeat + 1}`,
    distributions.length && `wrote ${distributions.map((one) => one.label).join(", ")}`,
  ];
  const summary = [
    h("b", who),
    h("span.glimpse", reading.criterion, h("span.hint", hints.filter(Boolean).join(" · "))),
    error
      ? badge("unreadable", "bad")
      : (scores ?? []).map((score, slot) =>
          h("span.slot", distributions[slot] && histogram(distributions[slot]), fixed(score, 4))),
  ];
  const distributionView = (one, slot) => {
    const facts = `expected ${fixed(one.value, 4)} ± ${fixed(one.spread)} · wrote ${one.label}`;
    const about = `${facts} · ${percent(one.mass)} on the scale`;
    return h("figure", histogram(one, true), h("figcaption", h("b", nameOf(slots[slot])), ` ${about}`));
  };
  return lazy("details.reading", summary, () => [
    h("p.hint", [reading.model, reading.readout].filter(Boolean).join(" · ")),
    error && h("p.notice.bad", error),
    reading.cut > 0 && h("p.notice.warn", `${count(reading.cut)} characters were cut to fit the context.`),
    h(".columns", distributions.map(distributionView)),
    reading.reasoning && [h("h4", "Reasoning"), textBlock(reading.reasoning)],
    h("h4", "Prompt"),
    textBlock(reading.parts.map((part) => record.texts[part]).join("")),
  ]);
}

/** The two sections, with the grid as a filter on the list. */
function evidenceView(record) {
  if (!record.readings) {
    return h("p.hint", "This record holds no texts or readings. --record FILE keeps them.");
  }
  const list = h(".readings");
  function show(pair) {
    const met = ({ slots }) => !pair || pair.every((index) => slots.includes(index));
    const all = pair && h("button.more", { onclick: () => show() }, `Only ${pair.map(nameOf).join(" v ")}. Show all`);
    list.replaceChildren(h("", all, paged(record.readings.filter(met), (one) => readingView(record, one), 50)));
  }
  show();
  const hint = `${count(record.readings.length)}; open one for its prompt and reasoning`;
  return [meetingsView(record, show), record.readings.length && section("Readings", hint, list)];
}
