package main

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
)

const (
	sampleEvery = 100 * time.Millisecond
	// chance is how far, in points, a share may pass the next in the order of shedding.
	chance = 2
)

// results sorts answers by when their frames were due, so a wait to be written counts too.
type results struct {
	began  time.Time
	length time.Duration

	mu    sync.Mutex // guards parts
	parts []part
}

type part struct {
	kinds [kinds]outcomes
	// memory is the most that the server had resident.
	memory int64
}

type outcomes struct {
	offered, served int
	// waits are of those served.
	waits measure.Latencies
}

func (o *outcomes) share() float64 { return 100 * float64(o.served) / float64(o.offered) }

func newResults(length time.Duration, parts int) *results {
	return &results{began: time.Now(), length: length, parts: make([]part, parts)}
}

func (r *results) partLength() time.Duration { return r.length / time.Duration(len(r.parts)) }

func (r *results) at(when time.Duration) *part {
	return &r.parts[min(int(when/r.partLength()), len(r.parts)-1)]
}

func (r *results) add(t ticket, served bool) {
	wait := time.Since(r.began) - t.due()
	r.mu.Lock()
	defer r.mu.Unlock()
	o := &r.at(t.due()).kinds[t.kind()]
	if o.offered++; served {
		o.served, o.waits = o.served+1, append(o.waits, wait)
	}
}

func (r *results) sampleMemory(ctx context.Context, pid int) (err error) {
	for ; err == nil && time.Since(r.began) < r.length; err = command.Sleep(ctx, sampleEvery) {
		memory, err := measure.Memory(pid)
		if err != nil {
			return err
		}
		r.mu.Lock()
		p := r.at(time.Since(r.began))
		p.memory = max(p.memory, memory)
		r.mu.Unlock()
	}
	return err
}

// total sums the parts, without their waits.
func (r *results) total() (all [kinds]outcomes) {
	for _, p := range r.parts {
		for k, o := range p.kinds {
			all[k].offered += o.offered
			all[k].served += o.served
		}
	}
	return all
}

func (r *results) print(out io.Writer) {
	fmt.Fprintln(out, "| until | server's memory | typing served | presence | group receipts | sends | sends a second | ack p50, ms | ack p99, ms |")
	fmt.Fprintln(out, "| ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
	for i, p := range r.parts {
		fmt.Fprintf(out, "| %.0f s | %d MiB |", float64(i+1)*r.partLength().Seconds(), p.memory>>20)
		for _, o := range p.kinds {
			fmt.Fprintf(out, " %.0f%% |", o.share())
		}
		sends := p.kinds[send]
		fmt.Fprintf(out, " %.0f | %s | %s |\n", float64(sends.served)/r.partLength().Seconds(),
			measure.Millis(sends.waits.Percentile(50)), measure.Millis(sends.waits.Percentile(99)))
	}
	sends := r.total()[send]
	fmt.Fprintf(out, "\n%d sends were refused. Every refusal, of any kind, had retry_after_ms.\n", sends.offered-sends.served)
}

func (r *results) checkOrder() error {
	names, all := [kinds]string{"typing", "presence", "group receipts", "sends"}, r.total()
	for k := range send {
		if all[k].share() > all[k+1].share()+chance {
			return fmt.Errorf("shedding was out of order: %.0f%% of %s got through, and %.0f%% of %s", all[k].share(), names[k], all[k+1].share(), names[k+1])
		}
	}
	return nil
}
