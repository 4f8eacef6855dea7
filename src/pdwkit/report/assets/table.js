// Sorting and searching the tables.

const collator = new Intl.Collator("en", { numeric: true });

function makeSortable(table) {
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) => {
    header.addEventListener("click", () => {
      const sign = header.ariaSort === "ascending" ? -1 : 1;
      headers.forEach((other) => (other.ariaSort = null));
      header.ariaSort = sign > 0 ? "ascending" : "descending";
      const numeric = header.classList.contains("number");
      const keyed = [...table.tBodies[0].rows].map((row) => {
        const text = row.cells[column].textContent;
        return {
          row,
          blank: text === "-",
          key: numeric ? Number(text.replace(/[,<>%]/g, "")) : text,
        };
      });
      const compare = numeric ? (a, b) => a - b : collator.compare;
      keyed.sort((a, b) => a.blank - b.blank || sign * compare(a.key, b.key) || 0);
      table.tBodies[0].append(...keyed.map(({ row }) => row));
    });
  });
}

// Show the rows that hold every word typed.
function makeSearchable(table, input, status) {
  const rows = [...table.tBodies[0].rows];
  const texts = rows.map((row) =>
    [...row.cells]
      .map((cell) => cell.textContent)
      .join(" ")
      .toLowerCase(),
  );
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    rows.forEach((row, n) => (row.hidden = !words.every((word) => texts[n].includes(word))));
    status.textContent = input.value
      ? `${rows.filter((row) => !row.hidden).length} of ${rows.length} match`
      : "";
  });
}

// Scroll a row into its table's view without moving the page.
function reveal(row) {
  const scroller = row.closest(".scroller");
  const [inner, outer] = [row.getBoundingClientRect(), scroller.getBoundingClientRect()];
  const header = row.closest("table").tHead.offsetHeight;
  if (inner.top < outer.top + header || inner.bottom > outer.bottom)
    scroller.scrollTop += inner.top - outer.top - 2 * header;
}
