// A model on loopback that calls supernova once, in whichever of three APIs it is asked, and then says "done".

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** @typedef {{name: string, namespace?: string, args: object}} ToolCall */

/** @type {(call?: ToolCall) => object[]} */
function openAiResponses(call) {
  const item = call
    ? { type: "function_call", call_id: "call", name: call.name, namespace: call.namespace, arguments: JSON.stringify(call.args) }
    : { type: "message", role: "assistant", id: "message", content: [{ type: "output_text", text: "done" }] };
  return [
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id: "response" } },
  ];
}

/** @type {(call?: ToolCall) => object[]} */
function openAiChat(call) {
  const made = call && { index: 0, id: "call", type: "function", function: { name: call.name, arguments: JSON.stringify(call.args) } };
  const delta = made ? { tool_calls: [made] } : { content: "done" };
  return [{ id: "chat", choices: [{ index: 0, delta, finish_reason: call ? "tool_calls" : "stop" }] }];
}

/** @type {(call?: ToolCall) => object[]} */
function gemini(call) {
  const part = call ? { functionCall: { name: call.name, args: call.args } } : { text: "done" };
  return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
}

/**
 * The call is made only if the client offers the tool's own description, and not merely a way to search for it.
 * @param {ToolCall} call
 * @param {string} description Words from the tool's description.
 * @returns {Promise<{url: string, requests: string[], close: () => void}>}
 */
export async function startModel(call, description) {
  /** @type {string[]} */
  const requests = [];
  let hasCalled = false;
  const server = createServer(async (request, response) => {
    const [body, url] = [await text(request), request.url ?? ""];
    requests.push(body);
    const calls = !hasCalled && body.includes(description);
    hasCalled ||= calls;
    const api = url.includes("/responses") ? openAiResponses : url.includes("/chat/") ? openAiChat : gemini;
    const events = api(calls ? call : undefined).map((event) => JSON.stringify(event));
    const streams = api !== gemini || url.includes("stream");
    response.setHeader("content-type", streams ? "text/event-stream" : "application/json");
    response.end(streams ? events.map((event) => `data: ${event}\n\n`).join("") : events[0]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { url: `http://127.0.0.1:${port}`, requests, close: () => void server.close() };
}
