import { Html } from "./html.ts";

export const STYLE: Html = new Html(`
:root { color-scheme: light dark; --text: #1f2328; --faint: #59636e; --page: #fff; --panel: #f6f8fa; --line: #d1d9e0;
  --good: #1a7f37; --bad: #cf222e; --warn: #9a6700; --accent: #0969da; --added: #dafbe1; --removed: #ffebe9; --missed: #fff8c5; }
@media (prefers-color-scheme: dark) { :root { --text: #e6edf3; --faint: #9198a1; --page: #0d1117; --panel: #151b23; --line: #3d444d;
  --good: #3fb950; --bad: #ff7b72; --warn: #d29922; --accent: #4493f8; --added: #12261e; --removed: #2d1215; --missed: #3b2e0a; } }
body { font: 15px/1.55 system-ui, "Noto Sans CJK SC", "PingFang SC", sans-serif; color: var(--text); background: var(--page);
  max-width: 60rem; margin: 0 auto; padding: 1.5rem 1rem 4rem; overflow-wrap: anywhere; }
header { border-left: 6px solid var(--warn); background: var(--panel); padding: 0.75rem 1.25rem; border-radius: 6px; }
header.pass { border-color: var(--good); } header.fail { border-color: var(--bad); }
header p { margin: 0.4rem 0; } h1 { margin: 0; } h3 { margin-bottom: 0.25rem; }
h2 { margin: 2.25rem 0 0.75rem; padding-bottom: 0.2rem; font-size: 1.25rem; border-bottom: 1px solid var(--line); }
.pass h1, .pass:not(header) { color: var(--good); } .fail h1, .fail:not(header), .error { color: var(--bad); }
.faint { color: var(--faint); } .skip { color: var(--warn); } .text { white-space: pre-wrap; }
code, pre { font: 13px/1.45 ui-monospace, monospace; }
p code { background: #8882; padding: 0.1em 0.3em; border-radius: 4px; }
pre { background: var(--panel); padding: 0.75rem; border-radius: 6px; white-space: pre-wrap; }
.diff { padding: 0; border: 1px solid var(--line); background: none; overflow: hidden; tab-size: 4; }
.diff span { display: block; position: relative; padding: 0 0.5em 0 8.5ch; text-indent: -1ch; }
.diff span::before, .diff span::after { position: absolute; top: 0; text-indent: 0; white-space: nowrap; }
.diff span::before { content: attr(data-line); left: 0; width: 4.5ch; text-align: right; color: var(--faint); }
.diff span::after { left: 5.5ch; } .diff .ran::after { content: "✓"; color: var(--good); }
.added { background: var(--added); } .removed { background: var(--removed); } .hunk { color: var(--faint); }
.diff .not-run { background: var(--missed); } .diff .not-run::after { content: "✗"; color: var(--warn); }
.diff .file { font-weight: 700; padding: 0.5em 0.75em; text-indent: 0; background: var(--panel); }
.diff * + .file { border-top: 1px solid var(--line); }
table { border-collapse: collapse; width: 100%; } th { text-align: left; overflow-wrap: normal; } .scroll + .scroll { margin-top: 1.25rem; }
th, td { padding: 0.3rem 0.6rem 0.3rem 0; border-bottom: 1px solid var(--line); vertical-align: top; }
td:first-child:nth-last-child(2) { width: 42%; }
.tight, .number, :is(.tight, .number) .text { white-space: nowrap; } .number { text-align: right; } .track { width: 70%; }
.bar { height: 0.9rem; min-width: 2px; margin-top: 0.3rem; background: var(--accent); border-radius: 2px; } .bar.error { background: var(--bad); }
summary { cursor: pointer; margin: 0.4rem 0; } .scroll { overflow-x: auto; }
`);
