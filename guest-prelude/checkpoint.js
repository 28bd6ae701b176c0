/**
 * `edit(async () => {…}, options)`. It uses syntax and natives alone, so replaced built-ins cannot break it.
 * @param {Host} host
 */
export default function (host) {
  return {
    /**
     * @param {Error} site
     * @param {() => unknown} callback
     * @param {unknown} options
     */
    async checkpoint(site, callback, options) {
      const id = await host.begin(site, options);
      let value;
      try {
        value = await host.within(id, callback);
        await host.drained();
      } catch (error) {
        await host.discard(id, site);
        throw error;
      }
      const outcome = await host.commit(id, site);
      return { ok: true, committed: true, value, ...outcome };
    },
  };
}
