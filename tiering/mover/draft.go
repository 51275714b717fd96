package mover

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

const (
	idChars = 16
	// parallelCommands are in flight at once. Each is answered only when it is projected.
	parallelCommands = 256
	// Object storage has storageTimeout for a call, and secondsPerMiB more for its size.
	storageTimeout, secondsPerMiB = 20 * time.Second, 4
)

// draft is a new file, from before its first event is read until it has settled.
type draft struct {
	*pass
	id     string
	intent intent
	writer *parquetv1.Writer
	parts  []*part
	// rows counts the events in the file, of which some may be in no part.
	rows    int64
	settled bool
}

// part is one segment of a draft, with the command that commits it.
type part struct {
	channel string
	command channel.Command
	segment *store.Segment
	// events counts its rows, and encoded is their size in the hot store.
	events, encoded int64
	accepted        bool
	// answered is told whether the command was accepted.
	answered func(bool)
}

func storageContext(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, storageTimeout+time.Duration(size>>20)*secondsPerMiB*time.Second)
}

// beginDraft records the intent before anything is read, so that whoever has erased
// something can find every file that might hold it. The caller ends the draft.
func (p *pass) beginDraft(ctx context.Context) (*draft, error) {
	if err := p.lease.begin(ctx); err != nil {
		return nil, err
	}
	select {
	case p.writing <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	d := &draft{pass: p, id: strings.ToLower(rand.Text()[:idChars]), writer: parquetv1.NewWriter(p.workspace)}
	if err := d.enter(ctx, intent{State: reading, Lease: p.lease.id}); err != nil {
		d.end(ctx)
		return nil, err
	}
	return d, nil
}

// errTakenOver means that another mover took this one for dead.
var errTakenOver = errors.New("another mover has taken the file over")

// enter moves the intent on, unless another mover has touched it.
func (d *draft) enter(ctx context.Context, next intent) error {
	_, err := update(ctx, d.Store, intentName(d.workspace, d.id), func(stored *intent) (*intent, error) {
		if state := cmp.Or(stored, new(intent)).State; state != d.intent.State && state != next.State {
			return nil, errTakenOver
		}
		return &next, nil
	})
	if err == nil {
		d.intent = next
	}
	return err
}

// end deals with a draft that has not settled as another mover would, or leaves it to one.
func (d *draft) end(ctx context.Context) {
	<-d.writing
	if d.settled {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	// Without its lease, the intent counts as abandoned even while this pass goes on.
	_, _ = update(ctx, d.Store, intentName(d.workspace, d.id), func(stored *intent) (*intent, error) {
		if stored != nil {
			stored.Lease = ""
		}
		return stored, nil
	})
	_ = d.recover(ctx, d.id)
}

func (d *draft) full() bool { return d.writer.Size() >= d.config.FileBytes }

// copy writes the events of a part's segment that still exist, up to a seq, for as long as
// wanted returns true. It returns the first that it left, if any.
func (d *draft) copy(ctx context.Context, to *part, from history.Reader, through uint64, wanted func(*store.Event) bool) (next *store.Event, _ error) {
	for r := (store.Range{From: to.segment.After + 1, Through: through}); r.From <= r.Through; {
		// A quiet channel is due for few of its events, so pages start small.
		r.Limit, r.MaxBytes = min(pageEvents, firstPageEvents+4*int(to.events)), pageBytes
		events, err := from.Stored(ctx, &r)
		if err != nil {
			return nil, err
		}
		for i, event := range events {
			if !wanted(event) {
				return event, nil
			}
			if err := d.writer.Add(to.channel, events[i:i+1]); err != nil {
				return nil, err
			}
			d.rows++
			to.count(event)
		}
		d.yield(ctx)
	}
	return nil, ctx.Err()
}

func (p *part) count(event *store.Event) {
	p.events, p.encoded = p.events+1, p.encoded+int64(event.SizeVT())
	if p.segment.FirstTs = cmp.Or(p.segment.FirstTs, event.Ts); event.IsPost() {
		p.segment.Messages++
	}
}

func (d *draft) add(p *part, answered func(accepted bool)) {
	p.answered, d.parts = answered, append(d.parts, p)
}

// commit stores the file, has each part's channel point at it, and settles it. After an
// error no part is answered, though some may have been accepted.
func (d *draft) commit(ctx context.Context) (err error) {
	if !d.writer.Empty() {
		err = d.store(ctx)
	}
	if err == nil {
		err = d.sendParts(ctx)
	}
	if err == nil {
		err = d.settle(ctx)
	}
	if err != nil && !errors.Is(err, errTakenOver) {
		return err
	}
	for _, p := range d.parts {
		p.answered(p.accepted)
	}
	return nil
}

func (d *draft) store(ctx context.Context) error {
	written, err := d.writer.Close(d.id)
	if err != nil {
		return err
	}
	file := written.File
	if err := d.enter(ctx, intent{State: writing, Lease: d.lease.id, File: file}); err != nil {
		return err
	}
	storing, cancel := storageContext(ctx, file.Size)
	defer cancel()
	if err = written.Store(storing, d.Objects); err == nil {
		err = d.catalogue(ctx, file)
	}
	next := d.intent
	if err == nil {
		next.State = verified
	}
	entering := d.enter(ctx, next)
	if errors.Is(entering, errTakenOver) {
		// The other mover deleted the file, perhaps before it was there.
		return cmp.Or(d.deleteFile(ctx, file.Key), entering)
	}
	if err = cmp.Or(err, entering); err == nil {
		d.counts.WrittenFiles, d.counts.WrittenBytes = d.counts.WrittenFiles+1, d.counts.WrittenBytes+file.Size
		d.share(file)
	}
	return err
}

// share gives each part with events the file, and its share of the file's size.
func (d *draft) share(file *store.ColdFile) {
	var total, sofar, given int64
	for _, p := range d.parts {
		total += p.encoded
	}
	for _, p := range d.parts {
		if sofar += p.encoded; p.events > 0 {
			p.segment.File, p.segment.Bytes = file, file.Size*sofar/total-given
			given += p.segment.Bytes
		}
	}
}

func (d *draft) sendParts(ctx context.Context) error {
	sending, ctx := errgroup.WithContext(ctx)
	sending.SetLimit(parallelCommands)
	for _, p := range d.parts {
		sending.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				p.accepted, err = d.send(ctx, p.channel, p.command)
			}
			return err
		})
	}
	return sending.Wait()
}

// settle follows an answer to every command, so none can be accepted any more.
func (d *draft) settle(ctx context.Context) error {
	if file := d.intent.File; file != nil {
		stale, err := d.hasDeadRows(ctx)
		if err == nil {
			err = d.admit(ctx, file, stale)
		}
		if err != nil {
			return err
		}
	}
	err := store.Set(ctx, d.Store, intentName(d.workspace, d.id), nil)
	d.settled = err == nil
	return err
}

// hasDeadRows reports whether the file holds more than its channels read from it. A
// replacement is accepted even if destruction has gone on since its events were read.
func (d *draft) hasDeadRows(ctx context.Context) (dead bool, _ error) {
	var replaced []*part
	var ids []string
	var live int64
	for _, p := range d.parts {
		if _, replaces := p.command.(*channel.Replace); replaces {
			replaced, ids = append(replaced, p), append(ids, p.channel)
		}
		if p.accepted {
			live += p.events
		}
	}
	if live < d.rows {
		return true, nil
	}
	ids = slices.Compact(ids)
	err := d.eachView(ctx, ids, func(i int, view *channel.View) bool {
		for ; len(replaced) > 0 && replaced[0].channel == ids[i]; replaced = replaced[1:] {
			dead = dead || replaced[0].segment.Stale(view.Marks)
		}
		return !dead
	})
	return dead, err
}
