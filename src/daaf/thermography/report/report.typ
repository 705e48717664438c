// The inspection report. data.json holds title, logo, date, software, `failures` (name, reason)
// and `shots`: the fields of content.ShotContent, and the images `thermogram` and `visible`.
#let data = json("data.json")
#let accent = rgb("#1d3557")
#let muted = luma(95)
#let rule = 0.4pt + luma(200)
#let max-summary-note = 110 // characters
#let image-height = 108mm

#set document(title: data.title)
#set text(font: ("FiraGO", "Noto Sans CJK JP"), size: 9.5pt, number-width: "tabular")
#set page(
  paper: "a4",
  flipped: true,
  margin: (x: 16mm, top: 15mm, bottom: 16mm),
  footer: context text(8pt, muted, grid(
    columns: (1fr, auto),
    column-gutter: 8mm,
    data.title, [Page #counter(page).display("1 of 1", both: true)],
  )),
)
#set table(stroke: (x, y) => (bottom: rule), inset: (x: 5pt, y: 4.5pt))
#show heading: set text(13pt, accent)
#show heading: set block(below: 3.5mm)
// A long filename has no space at which to break.
#show regex("[!-~]{34}"): run => run + box()

#let header(..cells) = table.header(
  ..cells.pos().map(cell => table.cell(fill: accent, text(white, strong(cell)))),
)
#let figure-text(value) = (
  value.replace("~", "≈").replace(regex("^[<>≈]"), sign => sign.text + sym.space.nobreak.narrow).replace("-", sym.minus)
)
#let shot-label(index) = label("shot-" + str(index))
#let count(number, noun) = [#number #noun#if number != 1 [s]]

#let shorten(note) = {
  let characters = note.replace("\n", "; ").clusters()
  if characters.len() <= max-summary-note { characters.join() } else {
    characters.slice(0, max-summary-note).join() + sym.dots.h
  }
}

#let summary-table() = {
  // Shots may differ in their unit, which is then in each cell.
  let units = data.shots.map(shot => shot.unit).dedup()
  let suffix = if units.len() == 1 { " " + units.first() }
  table(
    columns: (auto, 1fr) + (auto,) * 5 + (1.1fr, auto),
    align: (right, left, left, right, right, right, right, left, right),
    header([No.], [File], [Time], [Min#suffix], [Max#suffix], [Mean#suffix], [Largest Δ], [Note], [Page]),
    ..for (index, shot) in data.shots.enumerate(start: 1) {
      let frame = shot.rows.first()
      let values = (frame.min, frame.max, frame.mean).map(value => {
        figure-text(value) + if suffix == none { " " + shot.unit }
      })
      (
        [#index],
        link(shot-label(index), shot.name),
        box(shot.time),
        ..values,
        figure-text(shot.largest_difference),
        shorten(shot.note),
        context link(shot-label(index))[#locate(shot-label(index)).page()],
      )
    },
  )
}

#let region-table(shot) = {
  let has-reference = shot.rows.any(row => row.is_reference)
  let difference-columns = if has-reference { ([Δ max], [Δ mean]) } else { () }
  table(
    columns: (1fr, auto) + (auto,) * (3 + difference-columns.len()),
    align: (x, y) => if x < 2 { left } else { right },
    header([Region], [Pixels], [Min #shot.unit], [Max #shot.unit], [Mean #shot.unit], ..difference-columns),
    ..for row in shot.rows {
      (row.label, text(muted, row.position))
      (row.min, row.max, row.mean).map(figure-text)
      if row.is_reference {
        (table.cell(colspan: 2, align: right, text(muted)[reference]),)
      } else if has-reference {
        (row.max_difference, row.mean_difference).map(figure-text)
      }
    },
  )
}

// Shows the images side by side at one height, as large as the page allows.
#let image-row(images) = layout(page => {
  let gutter = 4mm
  let total-aspect = images.map(item => item.aspect).sum()
  let height = calc.min(image-height, (page.width - gutter * (images.len() - 1)) / total-aspect)
  grid(
    columns: images.len(),
    column-gutter: gutter,
    row-gutter: 1.8mm,
    ..images.map(item => image(item.path, height: height, width: height * item.aspect)),
    ..images.map(item => text(8pt, muted, item.caption)),
  )
})

#grid(
  columns: (1fr, auto),
  column-gutter: 10mm,
  align: horizon,
  {
    text(22pt, accent, strong(data.title))
    v(3.5mm, weak: true)
    text(muted)[#count(data.shots.len(), "thermogram") · Created on #data.date with #data.software]
  },
  if data.logo != none { image(data.logo, width: 55mm, height: 18mm, fit: "contain") },
)

#if data.shots.len() > 0 [
  = Summary
  #summary-table()
  #text(8pt, muted)[
    Min, max and mean cover the whole image, and are computed from the sensor's readings. Δ is a
    region's maximum minus that of the reference region. \< and > mark a reading beyond the camera's
    range, and ≈ a figure that depends on one. A slash across a color scale marks a change of its slope.
  ]
]

#if data.failures.len() > 0 [
  = Files that could not be included
  #table(
    columns: (1fr, 2fr),
    header([File], [Reason]),
    ..data.failures.map(failure => (failure.name, failure.reason)).flatten(),
  )
]

#for (index, shot) in data.shots.enumerate(start: 1) {
  pagebreak()
  [#heading[#index. #shot.name] #shot-label(index)]
  image-row((shot.thermogram, shot.visible).filter(item => item != none))
  grid(
    columns: (1fr, 98mm),
    column-gutter: 8mm,
    {
      region-table(shot)
      if shot.note != "" { block[*Note* \ #shot.note] }
    },
    {
      table(
        columns: (auto, 1fr),
        ..shot.details.map(((name, value)) => (text(muted, name), value)).flatten(),
      )
      text(8pt, muted, shot.remarks.join("\n", default: ""))
    },
  )
}
