// The picture that the task's own engine draws.

import { $, write } from "./dom.js";

export function showOwnPicture({ jpeg, problem, tick }) {
  const image = $("own");
  image.parentElement.hidden = !jpeg;
  if (jpeg) image.src = `data:image/jpeg;base64,${jpeg}`;
  image.dataset.tick = tick ?? "";
  write($("own-problem"), problem && `The environment's own picture cannot be shown: ${problem}`);
}
