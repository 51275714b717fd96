package report

import (
	_ "embed"
	"errors"
	"html/template"
	"io"
	"slices"
)

// The chart's measures, in pixels.
const (
	chartColumns            = 2
	margin, panelWidth      = 20, 430
	headingHeight, panelGap = 44, 18
	rowHeight               = 22
	barStart, barRoom       = 140, 185
)

//go:embed chart.svg.tmpl
var chartSource string

type chart struct {
	Width, Height int
	Panels        []panel
	Note          string
	NoteX, NoteY  int
}

type panel struct {
	X, Y           int
	Title, Caption string
	Bars           []bar
}

type bar struct {
	Peer         Peer
	Figure       string
	X, Y, Length int
	// Cut is set if the bar would be longer than there is room for.
	Cut bool
}

// WriteChart draws, as SVG, a panel of bars for each scenario that has more than one server.
func WriteChart(out io.Writer, results []Result) error {
	drawn := slices.DeleteFunc(compare(results), func(c comparison) bool { return c.OnlyDunlin() })
	if len(drawn) == 0 {
		return errors.New("no result is of a scenario that compares servers")
	}
	page := chart{Width: 2*margin + min(len(drawn), chartColumns)*panelWidth, Height: margin, NoteX: margin}
	for line := range slices.Chunk(drawn, chartColumns) {
		rows := 0
		for column, c := range line {
			page.Panels = append(page.Panels, c.panel(margin+column*panelWidth, page.Height))
			rows = max(rows, len(c.rows))
			if slices.ContainsFunc(c.rows, func(r row) bool { return r.Limited }) {
				page.Note = limitedNote
			}
		}
		page.Height += headingHeight + rows*rowHeight + panelGap
	}
	if page.Note != "" {
		page.NoteY = page.Height + 4
		page.Height += rowHeight
	}
	drawing, err := template.New("chart").Parse(chartSource)
	if err != nil {
		return err
	}
	return drawing.Execute(out, page)
}

func (c comparison) panel(x, y int) panel {
	p := panel{X: x, Y: y, Title: c.title(), Caption: c.Unit + ", less is better"}
	if c.moreIsBetter {
		p.Caption = c.Unit + ", more is better"
	}
	// The floor does not set the scale, since it can be so far ahead that it would flatten the rest.
	var longest float64
	for _, r := range c.rows {
		if r.Peer != Floor || longest == 0 {
			longest = max(longest, r.value)
		}
	}
	const cutAt = 1.1
	for i, r := range c.rows {
		b := bar{Peer: r.Peer, X: barStart, Y: headingHeight + i*rowHeight, Figure: r.figure()}
		switch {
		case r.Failure != "":
			b.Figure = "failed"
		case r.runs == 0:
			b.Figure = "not run"
		case r.value > 0:
			share := r.value / longest
			b.Length, b.Cut = max(int(min(share, cutAt)*barRoom), 1), share > cutAt
		}
		p.Bars = append(p.Bars, b)
	}
	return p
}
