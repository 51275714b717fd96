// Package html writes an export as pages that can be read and printed offline.
//
// Invariant: a page has no script and fetches nothing, and all that users wrote is escaped.
package html

import (
	"context"
	"errors"
	"fmt"

	"github.com/dunlin-im/dunlin/tiering/export/record"
)

// A page ends at either bound.
const pageEvents, pageWeight = 2000, 8 << 20

type writer struct {
	part    record.Part
	channel *record.Conversation
	pages   []listing
	// events are the next page's, and previous the path of the channel's page before it.
	events   []*record.Event
	weight   int
	previous string
}

// New starts a part.
func New(part record.Part) record.Writer { return &writer{part: part} }

func (w *writer) Begin(ctx context.Context, c *record.Conversation) error {
	err := w.endPage(ctx, "")
	w.channel, w.previous = c, ""
	return err
}

func (w *writer) Write(ctx context.Context, events []record.Event) error {
	for i := range events {
		if len(w.events) == pageEvents || w.weight >= pageWeight {
			if err := w.endPage(ctx, w.pathOf(len(w.pages)+2)); err != nil {
				return err
			}
		}
		w.events, w.weight = append(w.events, &events[i]), w.weight+events[i].Weight()
	}
	return nil
}

func (w *writer) pathOf(number int) string {
	return fmt.Sprintf("%05d-%s.html", number, record.Slug(w.channel.Title()))
}

func (w *writer) endPage(ctx context.Context, next string) error {
	if len(w.events) == 0 {
		return nil
	}
	listed := listing{w.pathOf(len(w.pages) + 1), w.channel.Title(), w.channel.ID, w.events[0].Time, w.events[len(w.events)-1].Time, len(w.events)}
	file := w.part.Create(listed.path)
	rows := page{sheet: sheet{to: file}, channel: w.channel, zone: w.part.Zone, events: w.events}
	rows.putTop(&w.part, listed.title)
	rows.putChannel(w.channel, w.previous, next)
	err := rows.writeEvents(ctx)
	if w.previous == "" && !w.channel.Continued {
		err = errors.Join(err, rows.writeMembers())
	}
	w.pages, w.previous, w.events, w.weight = append(w.pages, listed), listed.path, nil, 0
	return errors.Join(err, file.Close())
}

func (w *writer) Close(ctx context.Context) error {
	if err := w.endPage(ctx, ""); err != nil {
		return err
	}
	file := w.part.Create("index.html")
	index := sheet{to: file}
	index.putTop(&w.part, "Channels")
	index.putScope(&w.part)
	index.putListings(w.pages)
	return errors.Join(index.flush(), file.Close())
}
