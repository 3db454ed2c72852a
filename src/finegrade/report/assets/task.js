// One task in full.

const toneOf = (label) => (!known(label) ? "accent" : label > 0.5 ? "good" : "bad");
const labelBadge = (label) =>
  known(label) && badge({ 0: "wrong", 1: "right" }[label] ?? `label ${label}`, toneOf(label));

function usageTiles(usage) {
  return [
    tile("Calls", count(usage.calls), `${count(usage.cache_hits)} readings reused`),
    tile("Input tokens", count(usage.input_tokens), `${count(usage.cached_input_tokens)} cached`),
    tile("Output tokens", count(usage.output_tokens), `${count(usage.reasoning_tokens)} reasoning`),
    tile("Cost", dollars(usage.dollars)),
  ];
}

function rankingView(record) {
  const rewards = known(record.value) ? [record.value] : (record.rewards ?? []);
  const all = record.rewards ?? record.labels ?? record.candidates ?? rewards;
  const order = record.ranking ?? all.map((_, index) => index);
  const relative = record.scores?.some((score, index) => score !== rewards[index]);
  const [rewardDigits, scoreDigits] = [rewards, record.scores ?? []].map(digitsFor);
  const draw = (index) => {
    const text = record.candidates?.[index];
    const source = (record.sources ?? record.generators)?.[index];
    const summary = [
      h("b", nameOf(record.candidate ?? index)),
      index === record.index && badge("pick", "accent"),
      labelBadge(record.labels?.[index]),
      source && badge(clip(source, 30)),
      h("span.glimpse", text === "" ? "(empty)" : text?.slice(0, 300)),
      relative && h("span.hint.score", `score ${fixed(record.scores[index], scoreDigits)}`),
      rewards.length && h("span.slot", meter(rewards[index]), fixed(rewards[index], rewardDigits)),
    ];
    return text ? lazy("details.candidate", summary, () => textBlock(text)) : h(".candidate.row", summary);
  };
  const hint = record.ranking && `best first, with rewards${relative ? "; scores are relative to this pool" : ""}`;
  return order.length && section(record.ranking ? "Ranking" : "Candidates", hint, paged(order, draw));
}

function criteriaView({ by_criterion: byCriterion, kind }) {
  if (!["score", "comparison"].includes(kind) || Object.keys(byCriterion).length < 2) return null;
  const cells = (values) => [values].flat().map((value) => h("span.slot", meter(value), fixed(value)));
  const rows = Object.entries(byCriterion).map(([name, values]) => [name, ...cells(values)]);
  return section("By criterion", null, table(["", ...rows[0].slice(1).map((_, i) => nameOf(i))], rows));
}

function curveView(record) {
  const curve = { ...record, tone: toneOf(record.label) };
  const steps = record.candidates?.length && lazy("details.candidate", "The run", () => record.candidates.map(textBlock));
  return section("Progress", null, record.steps.length && progressChart([curve], 860, record.stopped_at), steps);
}

function variantsView({ variants = {}, labels }) {
  const rows = Object.entries(variants).map(([name, { index, rewards, error }]) => [
    name,
    error ? h("span.bad", error) : [nameOf(index), " ", labelBadge(labels?.[index])],
    rewards?.map((reward) => fixed(reward, digitsFor(rewards))).join("  "),
  ]);
  return rows.length && section("Variants", null, table(["setting", "pick", "rewards"], rows));
}

function factsOf(record) {
  const { usage, audit } = record;
  const cost = (name, one) =>
    one && [name, `${count(one.calls)} calls, ${count(one.input_tokens + one.output_tokens)} tokens, ${dollars(one.dollars)}`];
  return [
    record.strategy && ["strategy", record.strategy],
    known(record.confidence) && ["confidence", percent(record.confidence, 0)],
    record.n_comparisons > 0 && ["comparisons", count(record.n_comparisons)],
    known(record.preference) && ["chance that #0 beats #1", percent(record.preference)],
    known(record.final) && ["final", fixed(record.final)],
    known(record.voc) && ["VOC", fixed(record.voc, 2)],
    record.readout && ["read-out", record.readout],
    record.reason && ["skipped", record.reason],
    audit && [`audit by ${audit.model}`, `picks ${nameOf(audit.index)}, gap ${fixed(audit.gap)}`],
    usage?.cache_hits > 0 && ["readings reused", count(usage.cache_hits)],
    cost("generating", record.generation_usage),
    cost(record.generation_usage ? "verifying" : "spent", record.verification_usage ?? usage),
  ].filter(Boolean);
}

function taskView(record) {
  const understood = ["scores", "rewards", "value", "error", "reason"].some((key) => key in record);
  if (!understood) return rawView(record);
  return [
    h("dl.facts", factsOf(record).map(([name, value]) => h("", h("dt", name), h("dd", value)))),
    record.error && h("p.notice.bad", record.error),
    record.warnings?.map((warning) => h("p.notice.warn", warning)),
    record.problem && h(".problem", textBlock(record.problem)),
    record.steps ? curveView(record) : rankingView(record),
    criteriaView(record),
    variantsView(record),
    record.model && evidenceView(record),
  ];
}
