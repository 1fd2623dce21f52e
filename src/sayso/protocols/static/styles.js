// The cards' look. Light or dark follows the page's color-scheme.

export const CSS = `
:host {
  --accent: var(--sayso-accent, light-dark(#2450c8, #93b1ff));
  --on-accent: var(--sayso-on-accent, light-dark(#fff, #10131a));
  --background: var(--sayso-background, light-dark(#fff, #1b1e25));
  --text: var(--sayso-text, light-dark(#1a1d24, #eceef2));
  --muted: var(--sayso-muted, light-dark(#5b6270, #a4abb9));
  --border: var(--sayso-border, light-dark(#d9dde4, #383e4a));
  --danger: var(--sayso-danger, light-dark(#b3261e, #ff9c94));
  --radius: var(--sayso-radius, 12px);
  --tint: color-mix(in srgb, var(--text) 4%, var(--background));
  --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, monospace;
  display: block;
  color: var(--text);
  font: var(--sayso-font, 15px/1.45 system-ui, sans-serif);
}
* { box-sizing: border-box; }
:host([hidden]), [hidden], ul:empty { display: none !important; }
h3, h4, p, dl, dd, ul, pre { margin: 0; overflow-wrap: anywhere; }
[part="list"] { display: grid; gap: 12px; }
section {
  display: flex; flex-direction: column; gap: 10px; min-width: 0; padding: 16px;
  background: var(--background); border: 1px solid var(--border); border-radius: var(--radius);
  box-shadow: 0 1px 2px #0000000d, 0 6px 20px #0000000d;
}
header { display: flex; flex-wrap: wrap; justify-content: space-between; gap: 2px 12px; font-size: .8em; color: var(--muted); }
[part="badge"] { color: var(--accent); }
h3 { font-size: 1.13em; line-height: 1.3; white-space: pre-wrap; }
h4, [part="tool"], [part="status"], [part="waiting"], ul { font-size: .87em; font-weight: normal; color: var(--muted); }
[part="tool"], h4 + dl { margin-top: -6px; }
ul { padding: 0; list-style: none; }
code, dd, pre, .fields input, textarea { font-family: var(--mono); font-size: .92em; }
dl, pre { padding: 10px 12px; background: var(--tint); border-radius: calc(var(--radius) * .6); }
dl { display: grid; grid-template-columns: minmax(5.5em, max-content) minmax(50%, 1fr); gap: 4px 16px; align-items: baseline; }
dt, label span { color: var(--muted); font-size: .92em; }
dd, pre { white-space: pre-wrap; unicode-bidi: isolate; }
pre { max-height: 20em; overflow: auto; }
.fields, label { display: grid; gap: 6px; }
label { gap: 2px; }
fieldset { display: flex; flex-wrap: wrap; gap: 8px; min-width: 0; margin: 2px 0 0; padding: 0; border: 0; }
fieldset input { flex: 100 1 17em; }
input, textarea, button {
  min-width: 0; min-height: 40px; padding: 8px 12px; font: inherit; color: inherit;
  background: var(--background); border: 1px solid var(--border); border-radius: calc(var(--radius) * .6);
}
textarea { min-height: 6em; resize: vertical; }
::placeholder { color: var(--muted); }
button { flex: 1 0 auto; padding-inline: 16px; font-weight: 600; cursor: pointer; }
button:hover { background: var(--tint); }
[part~="deny"], [part="error"], .problem { color: var(--danger); }
button[part~="approve"] { color: var(--on-accent); background: var(--accent); border-color: transparent; }
button[part~="approve"]:hover { filter: brightness(1.1); }
fieldset:disabled, button[aria-disabled="true"] { opacity: .55; }
.field-problem { color: var(--danger); font-size: .87em; }
[aria-invalid="true"] { border-color: var(--danger); }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
[part="error"]:empty, section:has(.field-problem) [part="error"] { position: absolute; clip-path: inset(50%); }
[part="status"]:not(:empty), [part="notices"] p { padding: 6px 2px; }
`;
