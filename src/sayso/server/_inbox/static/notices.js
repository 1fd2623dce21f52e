// Short messages.

let clearing;

export function say(text) {
  const toast = document.querySelector("#toast");
  toast.textContent = text;
  clearTimeout(clearing);
  clearing = setTimeout(() => toast.replaceChildren(), 3000 + 40 * text.length);
}
