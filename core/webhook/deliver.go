package webhook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/netguard"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// attemptTimeout is the least that Standard Webhooks recommends.
	attemptTimeout = 15 * time.Second
	firstRetry     = time.Second
	longestRetry   = 5 * time.Minute
	// longestHold is the most of a Retry-After that is honoured.
	longestHold = time.Hour
	// maxScan bounds the events that are read at once in search of a wanted one.
	maxScan = 256
)

// drive delivers a lane's events in order, until none is left or ctx ends.
func (f *follower) drive(ctx context.Context, l *lane) {
	for scan := 1; f.endpoint.acquire(ctx); {
		hook, changed := f.endpoint.current()
		through, sent, err := f.attempt(ctx, hook, l, scan)
		f.endpoint.release()
		if scan = min(4*scan, maxScan); sent || err != nil {
			scan = 1
		}
		switch {
		case err != nil && ctx.Err() != nil:
		case err != nil:
			retry.Sleep(ctx, retry.Backoff(firstRetry, longestRetry, f.fail(l, err)), changed)
		case !f.advance(l, through):
			return
		}
	}
}

// attempt reads up to scan of a lane's events as they now stand, and sends the first that
// the webhook wants. It returns the seq through which they are dealt with.
func (f *follower) attempt(ctx context.Context, hook workspace.Webhook, l *lane, scan int) (through uint64, sent bool, _ error) {
	waiting := l.current // only this goroutine changes it
	if !wants(hook.ChannelIDs, l.channelID) {
		return waiting.through, false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	id := store.ChannelID{Workspace: f.endpoint.tenant.ID(), ID: l.channelID}
	view, events, err := f.replay(ctx, shard.Stretch{Channel: id, After: waiting.after, Through: waiting.through}, scan)
	if err != nil {
		return 0, false, fmt.Errorf("the server could not read the event: %w", f.Chat.Refusal(err))
	}
	if len(events) == 0 {
		return waiting.through, false, nil // the channel has been destroyed
	}
	inLead := hook.Run > 0 && waiting.since < shard.Position(hook.From)
	i := slices.IndexFunc(events, func(e protocol.Event) bool {
		return !e.Imported && wants(hook.EventTypes, e.Type) && (!inLead || e.TS >= hook.From)
	})
	if i < 0 {
		return events[len(events)-1].Seq, false, nil
	}
	event := events[i]
	f.mu.Lock()
	l.current.after, l.current.ts = event.FirstSeq()-1, cmp.Or(event.TS, waiting.ts)
	f.mu.Unlock()
	if view.Info.Temporary && !hook.TemporaryText && (event.Type == protocol.TypeMessage || event.Type == protocol.TypeMessageEdited) {
		event.Text, event.Blocks, event.Metadata, event.Files = "", nil, nil, nil
	}
	payload := protocol.WebhookPayload{Type: event.Type, Timestamp: l.current.ts.Time().UTC(), Workspace: id.Workspace, Data: event}
	err = f.send(ctx, hook, &payload, view.Info.CreatedTs)
	f.deliveries.Count(err)
	return event.Seq, true, err
}

// eventID is the same on every attempt, and in a replay. A truncated range may grow between
// attempts, so it is named by its start, and apart from the event that was there. Any other
// is named by its ts too, since a restore gives its seq to another.
func eventID(payload *protocol.WebhookPayload, channelCreated int64) string {
	event := &payload.Data
	ts := event.TS
	if event.Type == protocol.TypeTruncated {
		ts = 0
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%d %d %d", payload.Workspace, event.ChannelID, channelCreated, event.FirstSeq(), ts))
	return "msg_" + hex.EncodeToString(sum[:16])
}

func (f *follower) send(ctx context.Context, hook workspace.Webhook, payload *protocol.WebhookPayload, channelCreated int64) error {
	response, err := f.post(ctx, signed{url: hook.URL, secrets: hook.Secrets, id: eventID(payload, channelCreated), payload: payload})
	if err != nil {
		return errors.New(netguard.Explain(err))
	}
	defer response.Body.Close()
	netguard.Discard(response)
	switch response.StatusCode {
	case http.StatusGone:
		f.pause(ctx, hook)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		f.endpoint.hold(min(retry.After(response.Header), longestHold))
	}
	return checkStatus(response)
}

func checkStatus(response *http.Response) error {
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return nil
}

// pause stops a webhook whose receiver wants no more, unless it has another receiver by now.
func (f *follower) pause(ctx context.Context, tried workspace.Webhook) {
	// After an error, the next attempt gets the same answer and comes here again.
	_, _ = change(ctx, f.endpoint.tenant, tried.ID, func(hook *workspace.Webhook) error {
		hook.Paused = hook.Paused || hook.URL == tried.URL
		return nil
	})
}

// fail records a failed attempt, and returns how many there have been in a row.
func (f *follower) fail(l *lane, err error) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	l.failure = protocol.WebhookState{
		Failing: true, FailingSince: cmp.Or(l.failure.FailingSince, f.now()), Attempts: l.failure.Attempts + 1,
		LastError: err.Error(), ChannelID: l.channelID, Seq: l.current.after + 1,
	}
	return l.failure.Attempts
}
