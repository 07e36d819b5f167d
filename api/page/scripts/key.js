// The API key: asked for when the server wants one, and kept until the tab closes.

import { byId, tell } from "./dom.js";

const STORED = "nearkin-key";
let asking = null;

export const currentKey = () => sessionStorage.getItem(STORED);

/** Settles once a key has been entered. Calls that are refused together share one question. */
export function askForKey(reason) {
  const form = byId("key-form");
  tell(byId("key-reason"), reason);
  form.hidden = false;
  byId("key").select();
  byId("key").focus();
  asking ??= new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(STORED, byId("key").value.trim());
      form.hidden = true;
      asking = null;
      resolve();
    };
  });
  return asking;
}
