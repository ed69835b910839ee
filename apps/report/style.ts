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
h1 { margin: 0; } h2 { margin-top: 2rem; border-bottom: 1px solid var(--line); } h3 { margin-bottom: 0.25rem; }
.pass h1, .pass:not(header) { color: var(--good); } .fail h1, .fail:not(header), .error { color: var(--bad); }
.faint { color: var(--faint); } .skip { color: var(--warn); } .text { white-space: pre-wrap; }
code, pre { font: 13px/1.45 ui-monospace, monospace; }
pre { background: var(--panel); padding: 0.75rem; border-radius: 6px; overflow-x: auto; }
pre span { display: block; min-width: max-content; } .added { background: var(--added); } .removed { background: var(--removed); }
.diff span::before { content: ""; display: inline-block; width: 1.5em; } .diff .ran::before { content: "✓"; color: var(--good); }
.diff .not-run { background: var(--missed); } .diff .not-run::before { content: "✗"; color: var(--warn); }
.file { font-weight: 700; border-top: 1px solid var(--line); } .hunk { color: var(--accent); }
table { border-collapse: collapse; width: 100%; } th { text-align: left; }
th, td { padding: 0.3rem 0.6rem 0.3rem 0; border-bottom: 1px solid var(--line); vertical-align: top; }
.tight, .number, :is(.tight, .number) .text { white-space: nowrap; } .number { text-align: right; } .track { width: 70%; }
.bar { height: 0.9rem; min-width: 2px; margin-top: 0.3rem; background: var(--accent); border-radius: 2px; } .bar.error { background: var(--bad); }
summary { cursor: pointer; margin: 0.4rem 0; } .scroll { overflow-x: auto; }
`);
