// Small SVG charts.

/** Round ticks that cover the values, and the map from a value to a position. */
function axis(values, from, to) {
  const [min, max] = [least(values), most(values)];
  const rough = (max - min || Math.abs(max) || 1) / 5;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((times) => times * unit >= rough * 0.999);
  const first = Math.floor(min / step + 1e-9);
  const spans = Math.max(1, Math.ceil(max / step - 1e-9) - first);
  const at = (value) => from + ((value / step - first) / spans) * (to - from);
  return Object.assign(at, { ticks: Array.from({ length: spans + 1 }, (_, i) => (first + i) * step) });
}

const line = (classes, x1, y1, x2, y2) => svg(`line.${classes}`, { x1, y1, x2, y2 });
const caption = (classes, x, y, text) => svg(`text.${classes}`, { x, y }, text);
const dot = (tone, cx, cy, title, r = 4.5) => svg(`circle.${tone}`, { cx, cy, r }, svg("title", title));
const ends = (figure) => [figure.low ?? figure.value, figure.high ?? figure.value];
const canvas = (title, width, height, ...marks) =>
  svg("svg.chart", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title }, marks);

/** Shares with their intervals, one a row: {name, figure, tone}. */
function intervalChart(title, rows) {
  const bottom = 26 * rows.length + 4;
  const x = axis(rows.flatMap((row) => ends(row.figure)), 170, 490);
  const grid = x.ticks.map((tick) => [
    line("grid", x(tick), 0, x(tick), bottom),
    caption("middle", x(tick), bottom + 16, percent(tick, x.ticks[1] - x.ticks[0] < 0.0099 ? 1 : 0)),
  ]);
  const marks = rows.map(({ name, figure, tone }, place) => {
    const [y, [low, high]] = [26 * place + 15, ends(figure)];
    return [
      caption("end.name", 158, y + 4, [clip(name, 24), svg("title", name)]),
      line(`range.${tone}`, x(low), y, x(high), y),
      dot(tone, x(figure.value), y, `${name}: ${percent(low)} to ${percent(high)}`),
      caption("end.name", 556, y + 4, percent(figure.value)),
    ];
  });
  return canvas(title, 560, bottom + 22, grid, marks);
}

function plane(xs, ys, { width, height, xText, yText, xName }) {
  const [x, y] = [axis(xs, 46, width - 24), axis(ys, height - 42, 14)];
  const grid = [
    y.ticks.map((tick) => [
      line("grid", 46, y(tick), width - 24, y(tick)),
      caption("end", 38, y(tick) + 4, yText(tick)),
    ]),
    x.ticks.map((tick) => caption("middle", x(tick), height - 24, xText(tick))),
    caption("middle", width / 2, height - 4, xName),
  ];
  return { x, y, grid };
}

/** Accuracy against cost. Points are {name, cost, figure, tone}; levels are {name, value}. */
function costChart(points, levels, xName, xText) {
  const xs = [0, ...points.map((point) => point.cost * 1.1)];
  const ys = [...points.flatMap((point) => ends(point.figure)), ...levels.map((l) => l.value)];
  const yText = (tick) => percent(tick, 0);
  const { x, y, grid } = plane(xs, ys, { width: 560, height: 240, xText, yText, xName });
  const rules = Map.groupBy(levels, (level) => Math.round(y(level.value) / 12));
  const spots = Map.groupBy(points, (p) => [x(p.cost), y(p.figure.value)].map((v) => v >> 3).join());
  const names = (group) => group.map((item) => item.name).join(", ");
  return canvas(
    "Accuracy against cost", 560, 240, grid,
    levels.map(({ value }) => line("level", 46, y(value), 536, y(value))),
    [...rules.values()].map((group) => caption("start", 50, y(group[0].value) - 4, clip(names(group), 50))),
    points.map(({ cost, figure, tone }) => line(`range.${tone}`, x(cost), y(ends(figure)[0]), x(cost), y(ends(figure)[1]))),
    [...spots.values()].map((group, place) => {
      const [{ cost, figure, tone, name }] = group;
      const [cx, cy, side] = [x(cost), y(figure.value), x(cost) > 400 ? -1 : 1];
      const text = clip(name, 20) + (group.length > 1 ? ` +${group.length - 1}` : "");
      return [
        dot(tone, cx, cy, `${names(group)}: ${percent(figure.value)} for ${xText(cost)}`),
        caption(`name.${side > 0 ? "start" : "end"}`, cx + 8 * side, cy + (place % 2 ? 15 : -6), text),
      ];
    }),
  );
}

/** Curves {steps, scores, tone, name}. A step that was not judged leaves a gap. */
function progressChart(curves, width, stoppedAt) {
  const xs = [0, ...curves.map((curve) => most(curve.steps))];
  const xText = (tick) => (Number.isInteger(tick) ? count(tick) : "");
  const frame = { width, height: 240, xText, yText: (tick) => fixed(tick, 1), xName: "step" };
  const { x, y, grid } = plane(xs, [0, 1], frame);
  const marks = curves.map(({ steps, scores, tone, name }) => {
    const points = steps.map((step, i) => ({ step, score: scores[i], joined: known(scores[i - 1]) }));
    const judged = points.filter((point) => known(point.score));
    const d = judged.map((p) => `${p.joined ? "L" : "M"}${x(p.step)} ${y(p.score)}h0`).join("");
    if (curves.length > 1) return svg(`path.faint.${tone}`, { d }, svg("title", name));
    const dots = judged.map((p) => dot(tone, x(p.step), y(p.score), `step ${p.step}: ${fixed(p.score)}`, 3));
    return [svg(`path.${tone}`, { d }), judged.length <= 200 && dots];
  });
  const stop = known(stoppedAt) && [
    line("level", x(stoppedAt), y(0), x(stoppedAt), y(1)),
    caption("middle", x(stoppedAt), 10, "stop"),
  ];
  return canvas("Score after each step", width, 240, grid, marks, stop);
}

/** The probability of each label, best first. */
function histogram(distribution, labelled) {
  const bars = distribution.probabilities.map(([label, share]) =>
    h("span", { title: `${label}: ${share}` }, h("i", { "--share": share }), labelled && h("small", label)));
  return h(`span.histogram.${labelled ? "large" : "small"}`, bars);
}
