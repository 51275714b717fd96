package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dunlin-im/dunlin/internal/chat"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	firstJobPoll, longestJobPoll = 20 * time.Millisecond, 400 * time.Millisecond
	// jobPatience is how long a job may wait for a worker, or the server be away, unremarked.
	jobPatience = 30 * time.Second
	barWidth    = 30
)

// progressBar is one line of standard error that is redrawn, if that is a terminal.
type progressBar struct {
	streams console
	drawn   bool
}

func (b *progressBar) draw(p protocol.Progress) {
	if !chat.IsTerminal(b.streams.err) {
		return
	}
	line := chat.Sanitize(p.Stage) + " " + humanize.Comma(p.Done)
	if p.Total > 0 {
		filled := int(min(p.Done, p.Total) * barWidth / p.Total)
		line = fmt.Sprintf("[%s%s] %s of %s", strings.Repeat("=", filled), strings.Repeat(" ", barWidth-filled), line, humanize.Comma(p.Total))
	}
	b.drawn = true
	fmt.Fprint(b.streams.err, "\r\x1b[K"+line)
}

func (b *progressBar) clear() {
	if b.drawn {
		fmt.Fprint(b.streams.err, "\r\x1b[K")
	}
	b.drawn = false
}

// followJob polls, with a progress bar, until a job is no longer active, and returns what
// it last read. It fails if the job failed or was cancelled, and outlasts a server's restart.
func followJob[T any](ctx context.Context, streams console, poll func(context.Context) (T, error), jobOf func(T) protocol.Job) (last T, _ error) {
	bar := progressBar{streams: streams}
	defer bar.clear()
	began, answered, warned := time.Now(), time.Now(), false
	for polls := 1; ctx.Err() == nil; polls++ {
		latest, err := bounded(ctx, poll)
		if err != nil && (time.Since(answered) > jobPatience || !protocol.AsError(err).Retryable()) {
			return last, err
		}
		if err == nil {
			last, answered = latest, time.Now()
			job := jobOf(last)
			switch {
			case job.State == protocol.JobFailed && job.Error != nil:
				return last, job.Error
			case job.State == protocol.JobFailed || job.State == protocol.JobCancelled:
				return last, fmt.Errorf("job %s is %s", job.ID, job.State)
			case !job.State.Active():
				return last, nil
			case job.State == protocol.JobQueued && !warned && time.Since(began) > jobPatience:
				bar.clear()
				warned = true
				fmt.Fprintln(streams.err, `The job is waiting for its turn. In a cluster, each region needs a running "dunlin tiering".`)
			}
			bar.draw(job.Progress)
		}
		retry.Sleep(ctx, retry.Backoff(firstJobPoll, longestJobPoll, 1+polls/4), nil)
	}
	return last, ctx.Err()
}
