package history

import (
	"context"
	"slices"
	"testing"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
)

// oneBucket is a store that has only these events.
type oneBucket struct {
	store.History
	events []*store.Event
}

func (b oneBucket) Events(_ context.Context, _ store.ChannelID, _ uint64, r store.Range) ([]*store.Event, error) {
	return r.TakeFrom(nil, b.events), nil
}

func (oneBucket) ScanRows(context.Context, store.Partition, store.RowRange) ([]*store.Entry, error) {
	return nil, nil
}

func TestLostEventIsAnErrorNotAShorterHistory(t *testing.T) {
	var log []*store.Event
	for seq := range uint64(5) {
		log = append(log, &store.Event{Seq: seq + 1, MessageCount: seq + 1, Previous: seq, Type: store.EventType_MESSAGE})
	}
	view := &channel.View{Tail: log[4:]}
	view.Head = &store.Head{Seq: 5, Bucket: 1}
	for _, r := range []store.Range{{}, {Descending: true}, {Descending: true, MessagesOnly: true}} {
		r.Through, r.Limit, r.MaxBytes = 5, 10, 1000
		if events, err := (Reader{Store: store.Tiers{History: oneBucket{events: log}}, View: view}).Read(t.Context(), new(r)); len(events) != 5 || err != nil {
			t.Errorf("%+v gave %d events, %v", r, len(events), err)
		}
		for lost := range 4 {
			damaged := oneBucket{events: slices.Delete(slices.Clone(log), lost, lost+1)}
			if events, err := (Reader{Store: store.Tiers{History: damaged}, View: view}).Read(t.Context(), new(r)); err == nil {
				t.Errorf("%+v without seq %d gave %d events and no error", r, lost+1, len(events))
			}
		}
	}
}
