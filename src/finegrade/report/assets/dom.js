// Elements and numbers. Text enters the page only as text nodes, never as markup.

const data = (id) => JSON.parse(document.getElementById(id).textContent);
const known = (value) => value !== null && value !== undefined;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const mean = (values) => sum(values) / values.length;
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);

const fixed = (value, digits = 3) => (known(value) ? value.toFixed(digits) : "–");
const percent = (value, digits = 1) => (known(value) ? `${fixed(100 * value, digits)}%` : "–");
const count = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 100 ? 1 : 0 });
const dollars = (value) =>
  known(value) ? `$${value.toLocaleString("en", { maximumSignificantDigits: 3 })}` : "no price";
const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** Enough digits to tell these numbers apart: raw rewards often crowd near 1. */
function digitsFor(values) {
  const distinct = [...new Set(values.filter(known))];
  const apart = (digits) => new Set(distinct.map((v) => v.toFixed(digits))).size === distinct.length;
  return [3, 4, 5].find(apart) ?? 6;
}

function build(element, classes, children) {
  element.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node || typeof child === "string") element.append(child);
    else if (child && typeof child === "object") {
      for (const [name, value] of Object.entries(child)) {
        if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
        else if (name.startsWith("--")) element.style.setProperty(name, value);
        else element.setAttribute(name, value);
      }
    }
  }
  return element;
}

/** h("td.number", {title: "…"}, "text", child). Numbers, null and false are left out. */
function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  return build(document.createElement(tag || "div"), classes, children);
}

function svg(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}

const section = (title, hint, ...children) =>
  h("section", h("h3", title, hint && h("span.hint", hint)), children);
const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
const tile = (name, value, hint) => h(".tile", h("span", name), h("strong", value), h("small", hint));
const meter = (value) => h("span.meter", h("i", { "--share": Math.min(1, value ?? 0) }));
const textBlock = (text) => h("pre", { tabindex: 0, dir: "auto" }, text);

function table(headings, rows) {
  const row = (tag) => (cells) => h("tr", cells.map((cell) => h(tag, cell)));
  return h(".scroll", h("table", h("thead", row("th")(headings)), h("tbody", rows.map(row("td")))));
}

/** A disclosure whose body is made when it is first opened. */
function lazy(spec, summary, body) {
  const details = h(spec, h("summary", summary));
  details.addEventListener("toggle", () => details.append(h(".body", body())), { once: true });
  return details;
}

/** The items' elements, a page at a time. */
function paged(items, draw, size = 100) {
  const list = h(".pages");
  const more = h("button.more", { onclick: extend });
  function extend() {
    const from = list.childElementCount;
    list.append(...items.slice(from, from + size).map(draw));
    const left = items.length - list.childElementCount;
    more.hidden = !left;
    more.textContent = `Show more (${count(left)} left)`;
  }
  extend();
  return [list, more];
}

/** One damaged record must not blank the page. */
function guarded(draw, record) {
  try {
    return draw(record);
  } catch (error) {
    return [h("p.notice.bad", `This record cannot be drawn: ${error.message}`), rawView(record)];
  }
}

const rawView = (record) => textBlock(JSON.stringify(record, null, 2));
