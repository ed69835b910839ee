import { isUtf8 } from "node:buffer";
import { extname } from "node:path";
import { decodeText } from "../../services/text-file.ts";

/** `gap` says what part of the file is missing from `text`. */
export interface Words {
  text: string;
  gap?: string;
}

async function fromHtml(html: string): Promise<Words> {
  const { convert } = await import("html-to-text");
  const headings = [1, 2, 3, 4, 5, 6].map((level) => ({
    selector: `h${level}`,
    options: { uppercase: false },
  }));
  const selectors = [
    ...headings,
    {
      selector: "table",
      format: "dataTable",
      options: { uppercaseHeaderCells: false, maxColumnWidth: 1000 },
    },
    { selector: "a", options: { hideLinkHrefIfSameAsText: true } },
    { selector: "img", format: "skip" },
  ];
  return { text: convert(html, { wordwrap: false, selectors, limits: { maxInputLength: html.length } }) };
}

async function fromWord(buffer: Buffer): Promise<Words> {
  const { default: mammoth } = await import("mammoth");
  const convertImage = mammoth.images.imgElement(async () => ({ src: "" }));
  const { value } = await mammoth.convertToHtml({ buffer }, { convertImage });
  return { ...(await fromHtml(value)), gap: value.includes("<img") ? "its pictures" : undefined };
}

async function fromPdf(bytes: Buffer): Promise<Words> {
  const { extractText } = await import("unpdf");
  const { text: pages } = await extractText({ data: new Uint8Array(bytes), verbosity: 0 });
  const empty = pages.flatMap((page, index) => (page.trim() ? [] : index + 1));
  return {
    text: pages.join("\n\n"),
    gap: empty.length ? `page ${empty.join(", ")}, with no text` : undefined,
  };
}

async function fromWorkbook(bytes: Buffer): Promise<Words> {
  const { default: readSheets } = await import("read-excel-file/node");
  const show = (cell: unknown): unknown =>
    cell instanceof Date ? cell.toISOString().replace(/(T00:00:00)?\.000Z/, "") : cell;
  const sheets = (await readSheets(bytes)).filter(({ data }) => data.length);
  const lines = sheets.flatMap(({ sheet, data }) => [
    `# ${sheet}`,
    ...data.map((row) => row.map(show).join(" | ")),
  ]);
  return { text: lines.join("\n") };
}

/** Slides and OpenDocument files are zipped XML, whose paragraphs hold all of their words. */
async function fromZippedXml(bytes: Buffer): Promise<Words> {
  const { unzipSync, strFromU8 } = await import("fflate");
  const filter = ({ name }: { name: string }): boolean =>
    /^(content|ppt\/(slides|notesSlides)\/\w+)\.xml$/.test(name);
  const numberOf = (name: string): number => Number(/\d+/.exec(name)?.[0] ?? 0);
  const parts = Object.entries(unzipSync(bytes, { filter })).sort(([a], [b]) => numberOf(a) - numberOf(b));
  const xml = parts.map(([, part]) => strFromU8(part)).join("");
  return fromHtml(
    xml
      .replace(/<text:tracked-changes[^]*?<\/text:tracked-changes>/g, "")
      .replace(/<text:(s|tab)\b[^>]*>/g, " ")
      .replace(/<\/(a:p|text:[ph])>|<(a:br|text:line-break)\b[^>]*>/g, "<br>")
      .replace(/<\/?\w+:[^>]*>/g, ""),
  );
}

const READERS: Record<string, (bytes: Buffer) => Promise<Words>> = {
  ".docx": fromWord,
  ".pdf": fromPdf,
  ".xlsx": fromWorkbook,
  ".pptx": fromZippedXml,
  ".odt": fromZippedXml,
  ".odp": fromZippedXml,
};

/** The words of a file, or an error whose message is the cause and the remedy. */
export async function wordsOf(name: string, bytes: Buffer, encoding: string = "utf-8"): Promise<Words> {
  const suffix = extname(name).toLowerCase();
  const reader = READERS[suffix];
  if (reader) return reader(bytes);
  if (/^\.(doc|ppt|xls|ods|rtf|wps|pages|epub|msg)$/.test(suffix))
    throw new Error(`${suffix} is not a format that Tercet reads`);
  const isUnicode = isUtf8(bytes) || /^(fffe|feff)/.test(bytes.toString("hex", 0, 2));
  const text = isUnicode ? decodeText(bytes) : new TextDecoder(encoding).decode(bytes);
  if (text.includes("\0") || (!isUnicode && text.includes("\uFFFD")))
    throw new Error(`it is not ${encoding.toUpperCase()} text`);
  return /^\.x?html?$/.test(suffix) ? fromHtml(text) : { text: text.replace(/\r\n?/g, "\n") };
}
