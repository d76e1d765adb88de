// Sends an observer's actions in order, and keeps each one, across reloads, until the server has confirmed it.
// The server does an action once however often it arrives, so sending again is always safe.

import { Kept } from "./kept.js";

const TIMEOUT_MS = 10000; // until a reply begins
const DOWNLOAD_MS = 60000; // for the rest of it, which may hold pages of pictures
const RETRY_MS = 2000;
const GONE_RETRY_MS = 60000;
// By HTTP status. 0 is no reply at all, and a 200 that is not JSON is a Wi-Fi's own sign-in page.
const CAUSES = { 0: "network", 200: "network", 401: "signed-out", 403: "signed-out", 404: "gone" };

export class Outbox {
  // `page` has have(), onReply(queue, action), onRefused(message, action) and onTrouble(cause or null, message).
  // It may have skip(), for what it must not be dealt again.
  // A refused action is dropped. One that meets trouble is kept and sent again, even if the study is gone for this
  // observer: it can be restored, and they can be invited back.
  constructor({ url, seat, account }, page) {
    Object.assign(this, { url, account, page, kept: new Kept(`outbox ${url} ${seat}`), sending: false });
    this.actions = this.kept.all();
    // What is kept is sent only from this page. Whoever has to sign in first must be free to leave it.
    addEventListener("beforeunload", (event) => {
      if (this.unsaved.length && !["signed-out", "gone"].includes(this.cause)) event.preventDefault();
    });
  }

  add(action) {
    this.actions.push(action);
    if (action.action !== "look") this.kept.add(action);
    this.#drain();
  }

  get unsaved() {
    return this.actions.filter(({ action }) => action !== "look");
  }

  async #drain() {
    if (this.sending) return;
    this.sending = true;
    while (this.actions.length) {
      const { status, reply } = await this.#post(this.actions[0]);
      if (reply && (status === 200 || status === 400)) {
        const done = this.actions.shift();
        this.kept.remove([done]);
        this.page.onTrouble((this.cause = null));
        if (status === 200) this.page.onReply(reply, done);
        else this.page.onRefused(reply.error, done);
      } else {
        this.cause = CAUSES[status] ?? "server";
        this.page.onTrouble(this.cause, reply?.error ?? "The site has a problem. This page keeps trying.");
        await new Promise((resolve) => setTimeout(resolve, this.cause === "gone" ? GONE_RETRY_MS : RETRY_MS));
      }
    }
    this.sending = false;
  }

  async #post(action) {
    const body = new URLSearchParams({ ...action, account: this.account });
    for (const token of this.page.have()) body.append("have", token);
    for (const token of this.page.skip?.() ?? []) body.append("skip", token);
    // From the cookie, which changes when they sign in again in another tab.
    const csrf = document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1] ?? "";
    const headers = { Accept: "application/json", "X-CSRFToken": csrf };
    const request = new AbortController();
    let timer = setTimeout(() => request.abort(), TIMEOUT_MS);
    try {
      const response = await fetch(this.url, { method: "POST", body, headers, signal: request.signal });
      clearTimeout(timer);
      timer = setTimeout(() => request.abort(), DOWNLOAD_MS);
      return { status: response.status, reply: await response.json().catch(() => null) };
    } catch {
      return { status: 0 };
    } finally {
      clearTimeout(timer);
    }
  }
}
