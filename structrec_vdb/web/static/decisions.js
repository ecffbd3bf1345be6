// What the user decides about each group's files. It outlasts a reload, for as long as the group stays the same.
const LOSSLESS = ["identical", "copy", "crop"];
const COLUMNS = ["group", "decision", "relation", "similarity", "path", "bytes", "modified", "label", "id"];

// A group's files, and a stand-in for each picture that has none.
export function filesOf(group) {
  return group.pictures.flatMap((picture) =>
    (picture.files.length ? picture.files : [{ path: "", relation: picture.relation }]).map((file) => ({ ...file, picture })));
}

const keyOf = (group) => JSON.stringify(filesOf(group).map((file) => [file.picture.id, file.path, file.relation]));

// For each file, whether to delete it; or null if that is undecided.
export const decided = (group) => JSON.parse(sessionStorage.getItem(keyOf(group)));
export const suggested = (group) => filesOf(group).map((file) => LOSSLESS.includes(file.relation));
export const decide = (group, deletions) => sessionStorage.setItem(keyOf(group), JSON.stringify(deletions));

function cell(value) {
  // A spreadsheet would take such text for a formula.
  const text = typeof value === "string" && /^'*[-=+@\t\r]/.test(value) ? `'${value}` : `${value ?? ""}`;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function asCsv(groups) {
  const rows = groups.flatMap((group, number) => {
    const deletions = decided(group);
    return filesOf(group).map(({ picture, ...file }, place) => {
      const decision = deletions ? (deletions[place] ? "delete" : "keep") : "undecided";
      return [number + 1, decision, file.relation, picture.similarity, file.path, file.bytes, file.modified, picture.label, picture.id];
    });
  });
  return new Blob([[COLUMNS, ...rows].map((row) => `${row.map(cell).join(",")}\n`).join("")], { type: "text/csv" });
}
