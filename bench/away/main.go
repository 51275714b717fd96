// Command away measures what push, webhooks and the before-send hook cost a send, and how
// fast they deliver to a receiver on loopback. It prints a Markdown table.
//
//	go run ./away -bin PATH_TO_DUNLIN [-cluster]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/protocol"
)

// quiet is how long the receiver hears nothing before delivery counts as over.
const quiet = time.Second

func main() { command.Main("away", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	options := target.Options{FullSpeed: true, Env: []string{"DUNLIN_WEBHOOK_ALLOW_NETWORK=127.0.0.1/32", "DUNLIN_WEBPUSH_ALLOW_NETWORK=127.0.0.1/32"}}
	flags := flag.NewFlagSet("away", flag.ExitOnError)
	options.Register(flags)
	flags.BoolVar(&options.Cluster, "cluster", false, "measure a local cluster, not an embedded server")
	pairs := flags.Int("pairs", 200, "how many DMs there are, each with one sender and one user who is away")
	messages := flags.Int("messages", 500, "how many messages each sender sends, one at a time")
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() > 0 || *pairs < 1 || *messages < 1 {
		return errors.New("there are no arguments but flags, and -pairs and -messages must be above zero")
	}

	fmt.Fprintf(out, "%d senders, %d messages each.\n\n", *pairs, *messages)
	fmt.Fprintln(out, "| with | sends a second | requests received | requests a second | µs of the cores' CPU a send |\n| --- | ---: | ---: | ---: | ---: |")
	for _, s := range scenarios() {
		sink := new(receiver)
		listener := httptest.NewServer(sink)
		err := target.Run(ctx, options, func(ctx context.Context, t *target.Target) error {
			b := &bench{Target: t, url: listener.URL, away: target.Users(*pairs)}
			if err := b.setUp(ctx, s); err != nil {
				return fmt.Errorf("set up: %w", err)
			}
			cpuBefore, err := b.coresCPU()
			if err != nil {
				return err
			}
			began := time.Now()
			if err := command.Each(ctx, *pairs, *pairs, func(ctx context.Context, i int) error { return b.send(ctx, i, *messages) }); err != nil {
				return err
			}
			sendRate := float64(*pairs**messages) / time.Since(began).Seconds()
			received, last := sink.settle(ctx)
			if (received > 0) != s.delivers {
				return fmt.Errorf("the receiver took %d requests", received)
			}
			cpuAfter, err := b.coresCPU()
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "| %s | %.0f | %d | %.0f | %d |\n", s.name, sendRate, received,
				float64(received)/last.Sub(began).Abs().Seconds(), (cpuAfter-cpuBefore).Microseconds()/int64(*pairs**messages))
			return ctx.Err()
		})
		if listener.Close(); err != nil {
			return fmt.Errorf("with %s: %w", s.name, err)
		}
	}
	return nil
}

// bench is a server whose DM i, with the id away[i], is between a sender and the user away[i].
type bench struct {
	*target.Target
	url  string
	away []string
}

func (b *bench) coresCPU() (total time.Duration, _ error) {
	for _, core := range b.Cores {
		used, err := measure.CPUTime(core.PID())
		if err != nil {
			return 0, err
		}
		total += used
	}
	return total, nil
}

func senderTo(user string) string { return "to-" + user }

func (b *bench) send(ctx context.Context, i, messages int) error {
	conn, err := b.Dial(ctx, senderTo(b.away[i]), i)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, conn.Close)()
	send := fmt.Appendf(nil, `{"type":"send","id":1,"channel_id":%q,"text":"Are you coming tonight?"}`, b.away[i])
	for range messages {
		for frame, err := []byte(nil), conn.Write(send); err != nil || !wire.Is(frame, protocol.TypeAck); frame, err = conn.Next() {
			if err != nil {
				return err
			}
			if wire.Is(frame, protocol.TypeError) {
				return wire.Refusal(frame)
			}
		}
	}
	return nil
}

// receiver stands for a push service, a webhook and a before-send hook.
type receiver struct{ taken, lastNanos atomic.Int64 }

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	_, _ = io.Copy(io.Discard, request.Body) // it ends early only if the server stops
	if request.URL.Path == deadPath {
		<-request.Context().Done()
		return
	}
	r.taken.Add(1)
	r.lastNanos.Store(time.Now().UnixNano())
	_, _ = io.WriteString(w, `{"action":"allow"}`)
}

// settle waits until requests stop, and returns their number and the time of the last.
func (r *receiver) settle(ctx context.Context) (taken int64, last time.Time) {
	for taken = -1; taken != r.taken.Load() && ctx.Err() == nil; _ = command.Sleep(ctx, quiet) {
		taken = r.taken.Load()
	}
	return taken, time.Unix(0, r.lastNanos.Load())
}
