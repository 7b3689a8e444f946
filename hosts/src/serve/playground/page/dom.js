// Rules and events reach the page only as text nodes, never as markup.

/** Of findings or faults. More would only slow the page. */
export const MOST_SHOWN = 500;

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** A message, with what stands between its backticks set as code. */
export function prose(message = "", tag = "span", className = "") {
  const pieces = message.split(/`([^`]+)`/).map((piece, at) => (at % 2 ? element("code", "", piece) : piece));
  return element(tag, className, ...pieces);
}

/** One line of a list of faults, findings or changes. */
export function row({ tone, badge = tone, message, label, details = [] }, onClick) {
  const head = [element("span", "badge", badge), prose(message, "span", "message"), element("code", "label", label)];
  const button = element("button", tone, ...head, ...details.filter(Boolean).map((it) => prose(it, "small")));
  button.addEventListener("click", onClick);
  return element("li", "", button);
}

export function fill(list, rows, total = rows.length) {
  const rest = total > rows.length ? [element("li", "remark", `${total - rows.length} more are not shown.`)] : [];
  list.replaceChildren(...rows, ...rest);
}
