import { type Block, type Blocks, spansOf, type Text } from "./document.ts";
import { type Html, html } from "./html.ts";
import { STYLE } from "./style.ts";

function inline(content: Text): Html[] {
  return spansOf(content).map(({ text, tone, isCode }) =>
    isCode
      ? html`<code class="text ${tone}">${text}</code>`
      : html`<span class="text ${tone}">${text}</span>`,
  );
}

function render(block: Block): Html {
  switch (block.is) {
    case "banner":
      return html`<header class="${block.status}"><h1>${block.status.toUpperCase()}</h1>${all(block.body)}</header>`;
    case "heading":
      return html`<h${block.level}>${inline(block.text)}</h${block.level}>`;
    case "paragraph":
      return html`<p>${inline(block.text)}</p>`;
    case "verbatim":
      return block.wraps ? html`<p>${inline(block.text)}</p>` : html`<pre>${block.text}</pre>`;
    case "list":
      return html`<ul>${block.items.map((item) => html`<li>${inline(item)}</li>`)}</ul>`;
    case "table": {
      const row = (tag: string, cells: Text[]): Html =>
        html`<tr>${cells.map((cell, index) => html`<${tag} class="${block.columns?.[index]}">${inline(cell)}</${tag}>`)}</tr>`;
      return html`<div class="scroll"><table>${row("th", block.head)}${block.rows.map((cells) => row("td", cells))}</table></div>`;
    }
    case "timeline": {
      const rows = block.rows.map(({ name, start, share, time, error }) => {
        const place = `margin-left:${(start * 99).toFixed(1)}%;width:${(share * 99).toFixed(1)}%`;
        return html`<tr><td class="tight">${name}</td><td class="track"><div class="bar ${error && "error"}" style="${place}"></div>${error}</td><td class="number">${time}</td></tr>`;
      });
      return html`<table>${rows}</table>`;
    }
    case "diff":
      return html`<pre class="diff">${block.lines.map(({ text, kind, ran, line }) => html`<span data-line="${line}" class="${kind} ${ran !== undefined && (ran ? "ran" : "not-run")}">${text}</span>`)}</pre>`;
    case "details":
      return html`<details><summary>${block.summary}</summary>${all(block.body)}</details>`;
  }
}

function all(blocks: Blocks): Html[] {
  return blocks.flatMap((block) => (block ? render(block) : []));
}

/** One page with no scripts and no outside requests. */
export function asPage(title: string, blocks: Blocks): string {
  return html`<!doctype html><html><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
    <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
    <title>${title}</title><style>${STYLE}</style></head><body>${all(blocks)}</body></html>`.markup;
}
