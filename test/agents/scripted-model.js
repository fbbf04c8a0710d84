// A model that follows a script. It streams Anthropic's, OpenAI's and Gemini's formats, and rejects what they reject.
import { createHash } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import { text as readText } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { beyondGeminiSubset, fitsSchema, TOOL_RULES } from "../support/tool-schemas.js";

const TASK = /\bTASK_([a-z]+)/;

const list = (value) => (Array.isArray(value) ? value : []);
const textOf = (value) =>
  typeof value === "string"
    ? value
    : list(value)
        .map((part) => part.text ?? "")
        .join("\n");
const named = (events) => events.map((data) => `event: ${data.type}\ndata: ${JSON.stringify(data)}\n\n`);
const blocksOf = ({ content }) => (typeof content === "string" ? [{ type: "text", text: content }] : content);

/**
 * Anthropic binds a thinking block to all that came before it, so a change to an earlier turn is an error. Gives the
 * signature before each message, and last the one after them all.
 */
function signaturesIn(messages) {
  const hash = createHash("sha256");
  const signatures = [hash.copy().digest("base64")];
  for (const message of messages) {
    for (const block of blocksOf(message))
      hash.update(JSON.stringify(block.text ?? block.input ?? textOf(block.content)));
    signatures.push(hash.copy().digest("base64"));
  }
  return signatures;
}

function* anthropicProblems(body, headers) {
  if (!headers["anthropic-version"]) yield "no anthropic-version header";
  if (!body.model || !body.max_tokens) yield "no model or max_tokens";
  for (const tool of list(body.tools))
    if (tool.input_schema) yield* problemsOfTool("anthropic", tool.name, tool.input_schema);
  const signatures = signaturesIn(body.messages);
  for (const [index, message] of body.messages.entries())
    for (const block of blocksOf(message)) {
      if (block.type === "thinking" && block.signature !== signatures[index])
        yield `messages.${index}: the signature of a thinking block does not fit what precedes it`;
      const answers = body.messages.slice(index + 1, index + 2).flatMap(blocksOf);
      if (block.type === "tool_use" && !answers.some((answer) => answer.tool_use_id === block.id))
        yield `messages.${index}: a tool_use without a tool_result after it`;
    }
}

const problemsOfTool = (vendor, name, schema) => TOOL_RULES[vendor](name, schema).map((one) => `${name}: ${one}`);

const anthropic = {
  problems: anthropicProblems,
  tools: (body) => list(body.tools).map((tool) => ({ ...tool, schema: tool.input_schema })),
  heard: (body) =>
    body.messages
      .filter(({ role }) => role === "user")
      .flatMap(blocksOf)
      .map((part) => (part.type === "tool_result" ? { result: textOf(part.content) } : { prompt: part.text })),
  stream({ tool, args, text }, id, body) {
    const usage = { input_tokens: 10, output_tokens: 10 };
    const message = { id: `msg_${id}`, type: "message", role: "assistant", model: body.model, content: [], usage };
    const [block, delta] = tool
      ? [
          { type: "tool_use", id: `toolu_${id}`, name: tool.name, input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(args) },
        ]
      : [
          { type: "text", text: "" },
          { type: "text_delta", text },
        ];
    const thinking = [
      { type: "thinking", thinking: "", signature: "" },
      { type: "thinking_delta", thinking: "The next step." },
      { type: "signature_delta", signature: signaturesIn(body.messages).at(-1) },
    ];
    const blocks = [...(tool && body.thinking && body.thinking.type !== "disabled" ? [thinking] : []), [block, delta]];
    return named([
      { type: "message_start", message },
      ...blocks.flatMap(([start, ...deltas], index) => [
        { type: "content_block_start", index, content_block: start },
        ...deltas.map((one) => ({ type: "content_block_delta", index, delta: one })),
        { type: "content_block_stop", index },
      ]),
      { type: "message_delta", delta: { stop_reason: tool ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ]);
  },
};

const openaiTools = (tool) =>
  tool.type === "namespace"
    ? tool.tools.map((inner) => ({ ...inner, namespace: tool.name, schema: inner.parameters }))
    : [{ name: tool.type, ...tool, schema: tool.parameters }];
const isSameTool = (one) => (other) => one.name === other.name && one.namespace === other.namespace;

const openai = {
  problems: (body) =>
    openai.tools(body).flatMap(({ name, schema }) => (schema ? problemsOfTool("openai", name, schema) : [])),
  // Codex declares tools among the input too, where a later declaration replaces an earlier one.
  tools: (body) =>
    [body, ...list(body.input)]
      .map(({ tools }) => list(tools).flatMap(openaiTools))
      .reduce((earlier, later) => [...earlier.filter((tool) => !later.some(isSameTool(tool))), ...later]),
  heard: (body) =>
    list(body.input).map((item) => {
      if (item.type?.endsWith("_call_output")) return { result: textOf(item.output) };
      return item.role === "user" || item.type === "agent_message" ? { prompt: JSON.stringify(item.content) } : {};
    }),
  stream({ tool, args, text }, id) {
    const call = { id: `fc_${id}`, call_id: `call_${id}`, name: tool?.name, namespace: tool?.namespace };
    const item = !tool
      ? { type: "message", id: `msg_${id}`, role: "assistant", content: [{ type: "output_text", text }] }
      : tool.type === "custom"
        ? { type: "custom_tool_call", ...call, input: args }
        : { type: "function_call", ...call, arguments: JSON.stringify(args) };
    const usage = { input_tokens: 10, output_tokens: 10, total_tokens: 20 };
    return named([
      { type: "response.created", response: { id: `resp_${id}` } },
      { type: "response.output_item.done", output_index: 0, item },
      { type: "response.completed", response: { id: `resp_${id}`, usage } },
    ]);
  },
};

const gemini = {
  problems: (body) =>
    gemini
      .tools(body)
      .flatMap(({ name, schema, parameters }) => [
        ...(schema ? problemsOfTool("gemini", name, schema) : []),
        ...beyondGeminiSubset(parameters).map((keyword) => `${name}: unknown name ${keyword}`),
      ]),
  tools: (body) =>
    list(body.tools)
      .flatMap((group) => list(group.functionDeclarations))
      .map((tool) => ({ ...tool, schema: tool.parametersJsonSchema })),
  heard: (body) =>
    body.contents
      .flatMap(({ parts }) => parts)
      .map(({ functionResponse: given, text }) =>
        given ? { result: given.response.output ?? given.response.content ?? given.response.error } : { prompt: text },
      ),
  whole: ({ tool, args, text }) => ({
    candidates: [
      {
        content: { role: "model", parts: [tool ? { functionCall: { name: tool.name, args } } : { text }] },
        finishReason: "STOP",
      },
    ],
    usageMetadata: { promptTokenCount: 10, candidatesTokenCount: 10, totalTokenCount: 20 },
  }),
  stream: (step) => [`data: ${JSON.stringify(gemini.whole(step))}\n\n`],
};

const STREAMED = [
  [/\/messages$/, anthropic],
  [/\/responses$/, openai],
  [/:streamGenerateContent$/, gemini],
];
/** Side questions: counting tokens, and which model to use. */
const ANSWERED = [
  [/\/count_tokens$/, (text) => ({ input_tokens: text.length >> 1 })],
  [/:countTokens$/, (text) => ({ totalTokens: text.length >> 1 })],
  [/:generateContent$/, () => gemini.whole({ text: '{"complexity_reasoning":"small","complexity_score":1}' })],
];

/**
 * A step is [tool name, arguments], or a function that makes one from the results so far. It is taken when the
 * conversation holds the results of all before it, and after the last the model says "All done". `results` and `tools`
 * are those of the latest turn.
 *
 * For a session of several prompts, `script` has the steps by the name of a task. A prompt chooses one with the word
 * `TASK_name`, the model ends it with "Finished name", and `tasks` keeps the latest request of each.
 */
export function scriptedModel(script) {
  const model = { results: [], tools: [], tasks: {} };
  let replies = 0;

  function next(format, body) {
    const tools = format.tools(body);
    if (tools.length === 0) return { text: "A title" };
    if (body.text?.format?.schema?.properties?.title) return { text: '{"title":"A title"}' };
    const heard = format.heard(body);
    const start = heard.findLastIndex(({ prompt }) => TASK.test(prompt));
    const task = Array.isArray(script) ? undefined : TASK.exec(heard[start]?.prompt)?.[1];
    const results = heard.slice(task ? start : 0).flatMap((item) => ("result" in item ? [item.result] : []));
    Object.assign(model, { tools, results });
    if (task) model.tasks[task] = { tools, results, body };
    const steps = Array.isArray(script) ? script : (script[task] ?? []);
    const step = steps[model.results.length];
    const [name, args] = (typeof step === "function" ? step(model.results) : step) ?? [];
    if (name === undefined) return { text: task ? `Finished ${task}` : "All done" };
    const tool = tools.find((offered) => offered.name === name);
    if (!tool) return { text: `No tool ${name} among ${tools.map((offered) => offered.name)}` };
    return tool.schema && !fitsSchema(tool.schema, args)
      ? { text: `The arguments do not fit ${name}` }
      : { tool, args };
  }

  /** Gives `problems`, or `json`, or the `events` of a stream. */
  function answer({ path, headers, body: text }) {
    const pick = (table) => table.find(([pattern]) => pattern.test(path))?.[1];
    const format = pick(STREAMED);
    if (!format) return { json: pick(ANSWERED)?.(text) };
    const body = JSON.parse(text);
    const names = format.tools(body).map(({ namespace, name }) => `${namespace} ${name}`);
    const problems = [
      ...format.problems(body, headers),
      ...(new Set(names).size < names.length ? ["a tool twice"] : []),
    ];
    return problems.length > 0 ? { problems } : { events: format.stream(next(format, body), ++replies, body) };
  }

  return Object.assign(model, { answer });
}

export function respond(response, { problems, status = 400, json, events }) {
  if (events) return response.writeHead(200, { "content-type": "text/event-stream" }).end(events.join(""));
  const error = { type: "error", error: { type: "invalid_request_error", message: problems?.join("; ") } };
  response.writeHead(problems ? status : 200, { "content-type": "application/json" });
  response.end(JSON.stringify(json ?? error));
}

/**
 * The same model at a loopback `url`, as a local one is. It takes any key, and waits `delayMs` before each
 * answer. `busyMs` adds up the time that it takes to check requests and make answers.
 */
export async function startModel(steps) {
  const model = Object.assign(scriptedModel(steps), { requests: [], delayMs: 0, busyMs: 0 });
  const server = http.createServer(async (incoming, response) => {
    const body = await readText(incoming).catch(() => "");
    const request = { path: incoming.url.split("?")[0], headers: incoming.headers, body };
    model.requests.push(request);
    if (model.delayMs > 0) await sleep(model.delayMs);
    const start = performance.now();
    const answer = body === "" ? { status: 404, problems: ["no such route"] } : model.answer(request);
    model.busyMs += performance.now() - start;
    respond(response, answer);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(model, {
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  });
}
