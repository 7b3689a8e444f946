// The kinds of step, and the event that each stands for.

/** An event as JSON. The member `name` is JSON already, and is passed on as it was typed. */
const withJson = (fields, name, json) => `${JSON.stringify(fields).slice(0, -1)},"${name}":${json}}`;

function parsed(json) {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

const isStructured = (text) => parsed(text) instanceof Object;

const inbound = (source, title) => ({
  group: "On its way to a model",
  title,
  event: (text) => JSON.stringify({ kind: "inbound", source, text }),
});

/** `event` gives the JSON for the box's text and the tool's name, or throws what is wrong with them. */
export const KINDS = {
  email: inbound("email", "An email"),
  web: inbound("web", "A web page"),
  file: inbound("file", "A file"),
  webhook: inbound("webhook", "A webhook"),
  group: inbound("group", "A group chat"),
  user: inbound("user", "The user's message"),
  result: {
    group: "On its way to a model",
    title: "A tool's result",
    hasTool: true,
    hint: "Text or JSON",
    event: (text, tool) => withJson({ kind: "inbound", tool }, "result", isStructured(text) ? text : JSON.stringify(text)),
  },
  outbound: { group: "From the agent", title: "A reply", event: (text) => JSON.stringify({ kind: "outbound", text }) },
  command: {
    group: "From the agent",
    title: "A shell command",
    hint: "It is judged, and never run",
    event: (command) => JSON.stringify({ kind: "tool_call", tool: "exec", args: { command } }),
  },
  call: {
    group: "From the agent",
    title: "A tool call",
    hasTool: true,
    hint: '{"path": "notes.md"}',
    event(text, tool) {
      const args = text.trim() || "{}";
      if (!isStructured(args)) throw new Error('write the arguments as a JSON object, such as `{"path": "notes.md"}`');
      return withJson({ kind: "tool_call", tool }, "args", args);
    },
  },
  json: {
    group: "Any event",
    title: "An event as JSON",
    hint: '{"kind": "model_call", "model": "gpt-5", "caller": "digest", "input_tokens": 1200}',
    event: (text) => text,
  },
};

/** The string at a finding's field, such as `args.to.0`, in an event's JSON. */
export function fieldOf(event, field) {
  const value = field.split(".").reduce((inside, key) => inside?.[key], parsed(event));
  return typeof value === "string" ? value : undefined;
}
