package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	channelID = "everywhere"
	// signInsAtOnce is under what a core admits at a time.
	signInsAtOnce = 1000
	// restWindow is how long the processor time of gossip and heartbeats is sampled.
	restWindow = 3 * time.Second
)

// post makes a backend's call through the first edge.
func (f *fleet) post(ctx context.Context, path string, body any) error {
	encoded, err := protocol.Marshal(body)
	if err != nil {
		return err
	}
	request, answer := httptest.NewRequestWithContext(ctx, http.MethodPost, path, bytes.NewReader(encoded)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	f.live[0].ServeREST(answer, request, protocol.Bearer{Identity: protocol.Identity{Workspace: protocol.DefaultWorkspace, User: "bench-admin", Role: protocol.RoleAdmin}})
	if answer.Code >= http.StatusMultipleChoices {
		return fmt.Errorf("POST %s: %d %s", path, answer.Code, answer.Body)
	}
	return nil
}

// broadcast sends one message, and waits until the member on each live edge has it, once.
func (f *fleet) broadcast(ctx context.Context) error {
	want := f.live[0].messages.Load() + 1
	if err := f.post(ctx, "/v1/messages", protocol.SendRequest{ChannelID: channelID, Text: strings.Repeat("x", 200)}); err != nil {
		return err
	}
	return f.await(ctx, "every edge has the message once", func() bool {
		return !slices.ContainsFunc(f.live, func(e *edgeNode) bool { return e.messages.Load() != want })
	})
}

// openChannel makes a channel with a member on each edge.
func (f *fleet) openChannel(ctx context.Context) error {
	var members []string
	for _, e := range f.live {
		id, err := e.signIn(ctx)
		if err != nil {
			return err
		}
		members = append(members, e.user(id))
	}
	return f.post(ctx, "/v1/channels", protocol.CreateChannelRequest{Kind: protocol.KindPrivate, ID: channelID, Members: members})
}

// deliver measures a copy of a message on a link that has nothing else to write with it.
func (f *fleet) deliver(ctx context.Context) error {
	restCPU, restTook, err := spend(func() error { return command.Sleep(ctx, restWindow) })
	if err != nil {
		return err
	}
	cpu, took, err := spend(func() error {
		return command.Each(ctx, f.messages, 1, func(ctx context.Context, _ int) error { return f.broadcast(ctx) })
	})
	if err != nil {
		return err
	}
	rest := restCPU.Seconds() / restTook.Seconds()
	f.report("at rest", "%.2f%% of a processor for each node", 100*rest/float64(len(f.live)+len(f.cores)))
	f.report("a copy", "%.1f µs of processor time at both ends of a link", (cpu.Seconds()-rest*took.Seconds())*1e6/float64(f.messages*len(f.live)))
	return nil
}

// arrival is what a new core cost the whole process, until it had every session.
type arrival struct {
	cpu, took time.Duration
}

func (f *fleet) addCore(ctx context.Context) (a arrival, err error) {
	a.cpu, a.took, err = spend(func() error {
		if err := f.startCore(ctx); err != nil {
			return err
		}
		return f.await(ctx, "the new core has every session", func() bool { return f.agreed() && f.directoriesMatch(ctx) })
	})
	return a, err
}

// catchUp starts a core before the edges fill with sessions, and another after. What the second
// costs more is what the sessions do.
func (f *fleet) catchUp(ctx context.Context) error {
	few, err := f.addCore(ctx)
	if err != nil {
		return err
	}
	added := len(f.live) * f.sessions
	if err := command.Each(ctx, added, signInsAtOnce, func(ctx context.Context, i int) error {
		_, err := f.live[i%len(f.live)].signIn(ctx)
		return err
	}); err != nil {
		return fmt.Errorf("sign in: %w", err)
	}
	many, err := f.addCore(ctx)
	if err != nil {
		return err
	}
	f.report("a new core", "has %d sessions in %.2f s, and %d in %.2f s", len(f.live), few.took.Seconds(), f.openSessions(), many.took.Seconds())
	f.report("a session", "%.0f bytes of each core's heap; %.1f µs of processor time to catch up with, at both ends",
		directoryHeap()/float64(len(f.cores)*f.openSessions()), (many.cpu-few.cpu).Seconds()*1e6/float64(added))
	return nil
}

// loseEdge kills an edge. Its sessions must leave every directory.
func (f *fleet) loseEdge(ctx context.Context) error {
	dead, began := f.live[len(f.live)-1], time.Now()
	f.live = f.live[:len(f.live)-1]
	dead.crash()
	if err := f.await(ctx, "the dead edge's sessions are dropped", func() bool { return f.directoriesMatch(ctx) }); err != nil {
		return err
	}
	dropped := time.Since(began)
	if err := f.await(ctx, "no node lists the dead edge", f.agreed); err != nil {
		return err
	}
	f.report("a dead edge", "its sessions left %d cores in %.1f s, and no node listed it after %.1f s", len(f.cores), dropped.Seconds(), time.Since(began).Seconds())
	return nil
}

func (f *fleet) checkUndisturbed(ctx context.Context) error {
	if err := f.broadcast(ctx); err != nil {
		return err
	}
	var resyncs, dismissals int64
	for _, e := range f.live {
		resyncs, dismissals = resyncs+e.resyncs.Load(), dismissals+e.dismissals.Load()
	}
	if resyncs+dismissals > 0 {
		return fmt.Errorf("%d sessions of live edges were told to resync, and %d were closed", resyncs, dismissals)
	}
	f.report("ok", "every message reached each live edge once, and no session was closed or told to resync")
	return nil
}

// spend returns the processor time that the whole process used during work, and how long that took.
func spend(work func() error) (cpu, took time.Duration, _ error) {
	before, beforeErr := measure.CPUTime(os.Getpid())
	began, err := time.Now(), work()
	after, afterErr := measure.CPUTime(os.Getpid())
	return after - before, time.Since(began), errors.Join(err, beforeErr, afterErr)
}
