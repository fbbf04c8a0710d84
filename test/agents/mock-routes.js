// The clouds and the other providers, each with its own address, credential header and wire format. The scripted
// model answers for all of them.
import { crc32 } from "node:zlib";

export const ROUTE_HOSTS = [
  "bedrock-runtime.eu-west-1.amazonaws.com",
  "bedrock.eu-west-1.amazonaws.com",
  "bedrock-mantle.us-east-2.api.aws",
  "europe-west1-aiplatform.googleapis.com",
  "aiplatform.googleapis.com",
  "aiplatform.eu.rep.googleapis.com",
  "team.services.ai.azure.com",
  "team.openai.azure.com",
  "openrouter.ai",
];

const problem = (text) => ({ problems: [text] });
const dataOf = ({ events }) => events.map((event) => JSON.parse(/^data: (.*)/m.exec(event)[1]));

function uint32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** One message of AWS's event stream. */
function frame(type, payload) {
  const named = { ":event-type": type, ":content-type": "application/json", ":message-type": "event" };
  const headers = Buffer.concat(
    Object.entries(named).map(([name, value]) =>
      Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]),
    ),
  );
  const body = Buffer.from(JSON.stringify(payload));
  const prelude = Buffer.concat([uint32(16 + headers.length + body.length), uint32(headers.length)]);
  const message = Buffer.concat([prelude, uint32(crc32(prelude)), headers, body]);
  return Buffer.concat([message, uint32(crc32(message))]);
}

const eventStream = (frames) => ({ type: "application/vnd.amazon.eventstream", bytes: Buffer.concat(frames) });

const asMessages = (model, body) =>
  model.answer({ path: "/messages", headers: { "anthropic-version": "1" }, body: JSON.stringify(body) });

/** Bedrock and Vertex take Anthropic's format, with the model in the path and a version of their own in the body. */
function hosted(model, { body: text }, version) {
  const body = JSON.parse(text);
  if (body.anthropic_version !== version || body.model) return problem(`no anthropic_version ${version}, or a model`);
  return asMessages(model, { ...body, model: "hosted" });
}

function invoke(model, request) {
  const reply = hosted(model, request, "bedrock-2023-05-31");
  const chunk = (event) => frame("chunk", { bytes: Buffer.from(JSON.stringify(event)).toString("base64") });
  return reply.problems ? reply : eventStream(dataOf(reply).map(chunk));
}

/** The model's next step, for a format that it does not speak. */
function nextStep(model, tools, results) {
  const content = results.map((text) => ({ type: "tool_result", content: text }));
  const reply = asMessages(model, { model: "other", max_tokens: 1, tools, messages: [{ role: "user", content }] });
  if (reply.problems) return reply;
  const [, { content_block: block }, { delta }] = dataOf(reply);
  return { id: block.id, name: block.name, input: delta.partial_json, text: delta.text };
}

function converse(model, request) {
  const { messages, toolConfig } = JSON.parse(request.body);
  const tools = toolConfig?.tools.map(({ toolSpec: one }) => ({ name: one.name, input_schema: one.inputSchema.json }));
  const results = messages.flatMap(({ content }) => content.flatMap((part) => part.toolResult?.content[0].text ?? []));
  const { problems, id, name, input, text } = nextStep(model, tools, results);
  if (problems) return { problems };
  const start =
    name && frame("contentBlockStart", { contentBlockIndex: 0, start: { toolUse: { toolUseId: id, name } } });
  return eventStream([
    frame("messageStart", { role: "assistant" }),
    ...(start ? [start] : []),
    frame("contentBlockDelta", { contentBlockIndex: 0, delta: name ? { toolUse: { input } } : { text } }),
    frame("contentBlockStop", { contentBlockIndex: 0 }),
    frame("messageStop", { stopReason: name ? "tool_use" : "end_turn" }),
    frame("metadata", { usage: { inputTokens: 10, outputTokens: 10, totalTokens: 20 } }),
  ]);
}

export function chatCompletions(model, request) {
  const body = JSON.parse(request.body);
  if (!body.model || !body.stream) return problem("no model, or no stream");
  const tools = body.tools?.map(({ function: one }) => ({ name: one.name, input_schema: one.parameters }));
  const results = body.messages.flatMap(({ role, content }) => (role === "tool" ? [content] : []));
  const { problems, id, name, input, text } = nextStep(model, tools, results);
  if (problems) return { problems };
  const call = { index: 0, id, type: "function", function: { name, arguments: input } };
  const choices = [
    { index: 0, delta: { role: "assistant", ...(name ? { tool_calls: [call] } : { content: text }) } },
    { index: 0, delta: {}, finish_reason: name ? "tool_calls" : "stop" },
  ];
  const chunks = choices.map((choice) => JSON.stringify({ id: "chat", model: body.model, choices: [choice] }));
  return { events: [...chunks, "[DONE]"].map((data) => `data: ${data}\n\n`) };
}

/** Codex reads only finished items. opencode also needs the events in which OpenAI announces and spells them. */
export function native(model, request) {
  const reply = model.answer(request);
  if (!reply.events || !request.path.endsWith("/responses") || !/opencode/.test(request.headers["user-agent"]))
    return reply;
  const [created, done, completed] = dataOf(reply);
  const { item } = done;
  const text = item.content?.[0].text;
  const events = [
    { ...created, response: { ...created.response, created_at: 1, model: "scripted" } },
    { ...done, type: "response.output_item.added" },
    ...(text ? [{ type: "response.output_text.delta", item_id: item.id, delta: text }] : []),
    { ...done, item: { ...item, status: "completed" } },
    completed,
  ];
  return { events: events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`) };
}

/** Claude Code asks for one token, to learn whether the account has a model. */
const probe = (model, request) =>
  hosted(model, request, "bedrock-2023-05-31").problems
    ? problem("not a request for Claude")
    : { json: { type: "message", role: "assistant", content: [], usage: { input_tokens: 1, output_tokens: 1 } } };

const versioned = (model, request) =>
  /\?api-version=\d{4}-/.test(request.url) ? model.answer(request) : problem("no api-version");
const vertex = (model, request) => hosted(model, request, "vertex-2023-10-16");
const VERTEX_MODEL = "publishers/anthropic/models/[\\w@-]+:streamRawPredict";

/** A request, the headers that may carry its key, and its answer. */
const ROUTES = [
  ["POST bedrock-runtime.eu-west-1.amazonaws.com/model/[^/]+/invoke", ["authorization"], probe],
  ["POST bedrock-runtime.eu-west-1.amazonaws.com/model/[^/]+/invoke-with-response-stream", ["authorization"], invoke],
  ["POST bedrock-runtime.eu-west-1.amazonaws.com/model/[^/]+/converse-stream", ["authorization"], converse],
  [
    "GET bedrock.eu-west-1.amazonaws.com/inference-profiles",
    ["authorization"],
    () => ({ json: { inferenceProfileSummaries: [] } }),
  ],
  ["POST bedrock-mantle.us-east-2.api.aws/openai/v1/responses", ["authorization"], native],
  ...Object.entries({
    "europe-west1-aiplatform.googleapis.com": "europe-west1",
    "aiplatform.googleapis.com": "global",
    "aiplatform.eu.rep.googleapis.com": "eu",
  }).map(([host, at]) => [`POST ${host}/v1/projects/team/locations/${at}/${VERTEX_MODEL}`, ["authorization"], vertex]),
  ["POST aiplatform.googleapis.com/v1(beta1)?/publishers/google/models/[\\w.-]+:\\w+", ["x-goog-api-key"], native],
  ["POST team.services.ai.azure.com/anthropic/v1/messages", ["x-api-key", "api-key", "authorization"], native],
  ["POST team.openai.azure.com/openai/v1/responses", ["api-key", "authorization"], native],
  ["POST team.openai.azure.com/openai/responses", ["api-key", "authorization"], versioned],
  [
    "GET team.openai.azure.com/openai(/v1)?/models",
    ["api-key", "authorization"],
    () => ({ json: { object: "list", data: [] } }),
  ],
  ["POST openrouter.ai/api/v1/chat/completions", ["authorization"], chatCompletions],
];

export function answerRoute(model, request, key) {
  const [, allowed = [], answer] = ROUTES.find(([route]) => new RegExp(`^${route}$`).test(request.route)) ?? [];
  if (!answer) return { status: 404, ...problem("no such route") };
  const given = ["authorization", "x-api-key", "api-key", "x-goog-api-key"].filter((name) => request.headers[name]);
  const isValid = (name) =>
    allowed.includes(name) && request.headers[name] === (name === "authorization" ? `Bearer ${key}` : key);
  return given.length > 0 && given.every(isValid)
    ? answer(model, request)
    : { status: 401, ...problem("no valid credential") };
}
