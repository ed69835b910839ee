import { strToU8, zipSync } from "fflate";

// The least that makes a file of each format.

export const zipped = (parts: Record<string, string>) =>
  Buffer.from(
    zipSync(Object.fromEntries(Object.entries(parts).map(([name, text]) => [name, strToU8(text)]))),
  );

const OOXML = "http://schemas.openxmlformats.org";
const RELATIONS = `${OOXML}/officeDocument/2006/relationships`;
const relations = (targets: string[][]) =>
  `<Relationships xmlns="${OOXML}/package/2006/relationships">${targets.map(([type, target], id) => `<Relationship Id="r${id}" Type="${RELATIONS}/${type}" Target="${target}"/>`).join("")}</Relationships>`;

export interface Sheet {
  rows: (string | number | Date | null)[][];
  merged?: string[];
  hidden?: boolean;
}

function cell(value: Sheet["rows"][0][0], place: string) {
  if (value === null) return "";
  if (value instanceof Date) return `<c r="${place}" s="1"><v>${+value / 864e5 + 25569}</v></c>`;
  if (typeof value === "number") return `<c r="${place}"><v>${value}</v></c>`;
  if (/^#.*!$/.test(value)) return `<c r="${place}" t="e"><v>${value}</v></c>`;
  return `<c r="${place}" t="inlineStr"><is><t>${value}</t></is></c>`;
}

export function xlsx(sheets: Record<string, Sheet>) {
  const all = Object.entries(sheets);
  const parts = all.map(([, { rows, merged = [] }], id) => {
    const data = rows.map(
      (row, y) =>
        `<row r="${y + 1}">${row.map((value, x) => cell(value, "ABCDEFGHIJ"[x] + (y + 1))).join("")}</row>`,
    );
    const merges = merged.map((range) => `<mergeCell ref="${range}"/>`).join("");
    return [
      `xl/worksheets/sheet${id}.xml`,
      `<worksheet><sheetData>${data.join("")}</sheetData><mergeCells>${merges}</mergeCells></worksheet>`,
    ];
  });
  const listed = all.map(
    ([name, { hidden }], id) =>
      `<sheet name="${name}" sheetId="${id + 1}" r:id="r${id}" state="${hidden ? "hidden" : "visible"}"/>`,
  );
  return zipped({
    "_rels/.rels": relations([["officeDocument", "xl/workbook.xml"]]),
    "xl/workbook.xml": `<workbook xmlns:r="${RELATIONS}"><sheets>${listed.join("")}</sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": relations([
      ...all.map((_, id) => ["worksheet", `worksheets/sheet${id}.xml`]),
      ["styles", "styles.xml"],
    ]),
    "xl/styles.xml": '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>',
    ...Object.fromEntries(parts),
  });
}

export function openDocument(body: string) {
  const spaces = ["office", "table", "text"].map(
    (name) => `xmlns:${name}="urn:oasis:names:tc:opendocument:xmlns:${name}:1.0"`,
  );
  return zipped({
    mimetype: "application/vnd.oasis.opendocument.spreadsheet",
    "META-INF/manifest.xml": "<manifest/>",
    "content.xml": `<office:document-content ${spaces.join(" ")}><office:body>${body}</office:body></office:document-content>`,
  });
}

export const docx = (words: string) =>
  zipped({
    "word/document.xml": `<w:document xmlns:w="${OOXML}/wordprocessingml/2006/main"><w:body><w:p><w:r><w:t>${words}</w:t></w:r></w:p></w:body></w:document>`,
  });

export function pdf(...pages: string[]) {
  const objects = [
    "<</Type/Catalog/Pages 2 0 R>>",
    `<</Type/Pages/Count ${pages.length}/Kids[${pages.map((_, index) => `${3 + 2 * index} 0 R`).join(" ")}]>>`,
    ...pages.flatMap((words, index) => [
      `<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents ${4 + 2 * index} 0 R/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>`,
      `<</Length ${words.length + 29}>>stream\nBT /F 12 Tf 9 700 Td (${words}) Tj ET\nendstream`,
    ]),
  ];
  const body = objects.map((object, index) => `${index + 1} 0 obj\n${object}\nendobj\n`).join("");
  return Buffer.from(`%PDF-1.4\n${body}trailer<</Root 1 0 R>>\n%%EOF`);
}
