package html

import (
	_ "embed"
	"strconv"
	"time"

	"github.com/dunlin-im/dunlin/tiering/export/record"
)

const momentLayout = "2006-01-02 15:04:05 -07:00"

//go:embed style.css
var style markup

func moment(t time.Time) string { return t.Format(momentLayout) }

// listing is a page's line in the index.
type listing struct {
	path, title, channelID string
	first, last            time.Time
	events                 int
}

func (s *sheet) putTop(part *record.Part, title string) {
	s.put(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src 'self' file:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%</title>
<style>
`, title)
	s.put(style)
	s.put(`</style>
<p class="about">Export % of the workspace <bdi>%</bdi>, part %, as of %. Times are in %.</p>
<h1><bdi>%</bdi></h1>
`, part.ExportID, part.Workspace, part.Name, moment(part.AsOf), part.TimeZone, title)
}

// putChannel is given the paths of the channel's pages before and after this one, if any.
func (s *sheet) putChannel(c *record.Conversation, previous, next string) {
	if s.put(`<p class="about">Channel % (%`, c.ID, c.Kind); c.Temporary {
		s.put(", temporary")
	}
	s.put("), created %", moment(c.Created))
	s.putAny(" by <bdi>%</bdi>", c.CreatedBy)
	s.put(".\n")
	s.putAny("Topic: <bdi>%</bdi>.\n", c.Topic)
	if !c.Deleted.IsZero() {
		s.put(`<span class="flag">Deleted %.</span>`+"\n", moment(c.Deleted))
	}
	if c.Continued {
		s.put("Its members and earlier events are in an earlier part.")
	}
	s.put("</p>\n" + `<nav><a href="index.html">All channels</a>`)
	s.putAny(` · <a href="%">Earlier</a>`, previous)
	s.putAny(` · <a href="%">Later</a>`, next)
	s.put("</nav>\n")
}

func (s *sheet) putScope(part *record.Part) {
	if s.put("<p>"); part.AccessRequest {
		s.put("A user's own data.\n")
	} else if part.All {
		s.put("Every channel.\n")
	}
	s.putAny("Hold: <bdi>%</bdi>.\n", part.Hold)
	s.putList("Users:", part.Users)
	s.putList("Channels:", part.Channels)
	if part.From != 0 {
		s.put("From %.\n", moment(part.From.Time().In(part.Zone)))
	}
	if part.To != 0 {
		s.put("To %.\n", moment(part.To.Time().In(part.Zone)))
	}
	s.put(`<a href="manifest.json">The manifest</a> gives the reason for every event that is left out.</p>` + "\n")
}

func (s *sheet) putList(label markup, names []string) {
	if len(names) == 0 {
		return
	}
	s.put(label)
	for _, name := range names {
		s.put(" <bdi>%</bdi>", name)
	}
	s.put(".\n")
}

func (s *sheet) putListings(pages []listing) {
	if len(pages) == 0 {
		s.put("<p>This part has no events.</p>\n")
		return
	}
	s.put(`<table><thead><tr><th>Channel<th>First event<th>Last event<th style="width:5rem">Events</thead>` + "\n")
	for _, page := range pages {
		s.put(`<tr><td><a href="%"><bdi>%</bdi></a><small>%</small><td>%<td>%<td>%`+"\n",
			page.path, page.title, page.channelID, moment(page.first), moment(page.last), strconv.Itoa(page.events))
	}
	s.put("</table>\n")
}
