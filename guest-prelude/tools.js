/**
 * `tools.server.tool(args)`. Names are checked by the host, which can list the near ones.
 * @param {Host} host
 */
export default function (host) {
  // All that a program finds when it lists a namespace's keys.
  const hint = 'see read("help://tools")';
  /** @param {(name: string) => unknown} member */
  const namespace = (member) =>
    new Proxy(
      { [hint]: true },
      {
        // Awaiting or printing a namespace asks for these, and must not call a tool.
        get(target, name) {
          if (name === hint) return target[hint];
          return typeof name === "symbol" || name === "then" || name === "toJSON" ? undefined : member(name);
        },
      },
    );
  /** @type {(server: string) => (tool: string) => (args?: unknown) => Promise<unknown>} */
  const toolOf = (server) => (tool) => (args) => host.tool(server, tool, args);
  return { tools: namespace((server) => namespace(toolOf(server))) };
}
