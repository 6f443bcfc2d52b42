// After Back, a browser shows a form as it was left, and the rows as they were before it was sent.
"use strict";

addEventListener("pageshow", (shown) => {
  if (shown.persisted) for (const form of document.forms) form.reset();
});
