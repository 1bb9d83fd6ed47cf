// The picture that the task's own engine draws.

import { $, write } from "./dom.js";
import { number } from "./format.js";

export function showOwnPicture({ jpeg, problem, tick }) {
  const image = $("own");
  image.parentElement.hidden = !jpeg;
  if (jpeg) image.src = `data:image/jpeg;base64,${jpeg}`;
  image.dataset.tick = tick ?? "";
  // Drawing takes a while, so the picture may be of an earlier tick than the rest of the page.
  const caption = jpeg && `The environment's own picture, at tick ${number(tick)}`;
  write($("own-note"), problem ? `The environment's own picture cannot be shown: ${problem}` : caption);
}
