/* Talks to the server, and keeps dropped files in the browser so that a reload loses nothing. */
"use strict";

const api = {
  async post(url, body) {
    const json = !(body instanceof Blob);
    const headers = json ? { "content-type": "application/json" } : {};
    const response = await fetch(url, { method: "POST", headers, body: json ? JSON.stringify(body) : body }).catch(() => {
      throw new Error("The server has stopped. Run `gambol studio` again; your work is kept.");
    });
    if (response.ok) return response;
    const { error } = await response.json().catch(() => ({ error: { message: `The server failed (${response.status}).` } }));
    throw Object.assign(new Error(error.message), { upload: error.details?.upload });
  },

  async upload(file, role) {
    if (file.size > 64 * 2 ** 20) throw new Error(`${file.name} is over the limit of 64 MB.`);
    const query = new URLSearchParams({ name: file.name, role });
    const entry = await (await api.post(`/api/files?${query}`, file)).json();
    const copy = new Response(file, { headers: { "x-query": query } });
    await (await caches.open("files")).put(`/kept/${entry.id}`, copy);
    return entry;
  },

  /** Post a shot. A restarted server has forgotten our files, so they are sent again. */
  async shot(url, shot, retries = 2) {
    try {
      return await api.post(url, shot);
    } catch (error) {
      const copy = error.upload && retries && (await caches.match(`/kept/${error.upload}`));
      if (!copy) throw error;
      await api.post(`/api/files?${copy.headers.get("x-query")}`, await copy.blob());
      return api.shot(url, shot, retries - 1);
    }
  },

  async forgetFilesExcept(ids) {
    const cache = await caches.open("files");
    for (const request of await cache.keys()) if (!ids.some((id) => request.url.endsWith(id))) await cache.delete(request);
  },
};
