package html

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/export/record"
)

// page writes a page's rows.
type page struct {
	sheet
	channel *record.Conversation
	zone    *time.Location
	events  []*record.Event
}

func (p *page) writeEvents(ctx context.Context) error {
	p.put(`<table><thead><tr><th style="width:4rem">No.<th style="width:5rem">Time<th style="width:13rem">Who<th>What</thead>` + "\n")
	var last time.Time
	for _, e := range p.events {
		_, offset := e.Time.Zone()
		if _, lastOffset := last.Zone(); e.Time.YearDay() != last.YearDay() || e.Time.Year() != last.Year() || offset != lastOffset {
			p.put(`<tr class="day"><th colspan="4">%`+"\n", e.Time.Format("Monday 2 January 2006 (UTC-07:00)"))
		}
		last = e.Time
		if err := cmp.Or(p.putEvent(ctx, e), p.flush()); err != nil {
			return err
		}
	}
	p.put("</table>\n")
	return p.flush()
}

func (p *page) putEvent(ctx context.Context, e *record.Event) error {
	seq := strconv.FormatInt(e.Seq, 10)
	p.put(`<tr id="e%" data-type="%" data-ts="%"><td>%<td>%`, seq, string(e.Type), e.TS, seq, e.Time.Format(time.TimeOnly))
	p.putPerson(e.User())
	p.putAny("<small>sent by <bdi>%</bdi></small>", e.ActorID)
	p.put("<td>")
	if e.Type != protocol.TypeMessage {
		action, err := record.Action(ctx, p.channel, e)
		if err != nil {
			return err
		}
		p.put(`<div class="action">%</div>`, action)
	}
	if e.MessageSeq != 0 {
		p.putReference("About", e.MessageSeq, e.MessageTS)
	} else if e.ThreadSeq != 0 {
		p.putReference("Reply to", e.ThreadSeq, e.ThreadTS)
	}
	p.putAny(`<div class="text">%</div>`, e.Text)
	for _, file := range e.Files {
		p.putAttachment(file)
	}
	p.putAny(`<div class="data">%</div>`, string(e.Settings))
	p.putAny(`<div class="data">Blocks: %</div>`, string(e.Blocks))
	p.putAny(`<div class="data">Metadata: %</div>`, string(e.Metadata))
	if e.OriginalTS != "" {
		p.put(`<div class="note">First sent %, before it was imported</div>`, p.moment(e.OriginalTS))
	}
	if e.Edited {
		p.put(`<div class="flag">Edited later</div>`)
	}
	if e.DeletedTS != "" {
		p.put(`<div class="flag">Deleted %`, p.moment(e.DeletedTS))
		p.putAny(" by <bdi>%</bdi>", e.DeletedBy)
		p.put("</div>")
	}
	p.put("\n")
	return nil
}

func (p *page) moment(ts string) string { return moment(record.TimeOf(ts, p.zone)) }

func (p *page) putPerson(person record.Person) {
	if p.put("<td><bdi>%</bdi>", person.Display()); person.Name != "" {
		p.put("<small>%</small>", person.ID)
	}
	p.putAny("<small>%</small>", person.Email)
}

// putReference names a message, with a link if it is on this page.
func (p *page) putReference(relation string, seq int64, ts string) {
	number := strconv.FormatInt(seq, 10)
	if _, here := slices.BinarySearchFunc(p.events, seq, func(e *record.Event, seq int64) int { return cmp.Compare(e.Seq, seq) }); here {
		p.put(`<div class="note">% <a href="#e%">no. %</a></div>`, relation, number, number)
	} else {
		p.put(`<div class="note">% no. %, sent %</div>`, relation, number, p.moment(ts))
	}
}

func (p *page) putAttachment(file record.Attachment) {
	size := humanize.Bytes(uint64(max(file.Size, 0)))
	if file.Path == "" {
		p.put(`<div class="note">File <bdi>%</bdi> (%), whose content is not in the export</div>`, file.Name, size)
		return
	}
	p.put(`<div class="note">File <a href="%" download><bdi>%</bdi></a> (%)</div>`, file.Path, file.Name, size)
	if slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, file.ContentType) {
		p.put(`<img src="%" alt="">`, file.Path)
	}
}

func (p *page) writeMembers() error {
	p.put("<h2>Members</h2>\n<table><thead><tr><th>Who<th>Joined<th>Left</thead>\n")
	for i := range p.channel.Members {
		member := &p.channel.Members[i]
		p.put("<tr>")
		p.putPerson(member.User())
		if p.put("<td>%<td>", moment(member.Joined)); !member.Left.IsZero() {
			p.put("%", moment(member.Left))
		}
		p.put("\n")
		if err := p.flush(); err != nil {
			return err
		}
	}
	p.put("</table>\n")
	return p.flush()
}
