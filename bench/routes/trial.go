package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	routesPart  = "routes"
	membersPart = "members"
	mostShrink  = 100
	// trialTimeout allows for writing millions of events to a cluster.
	trialTimeout = time.Hour
	// window is how many frames are written before their answers are read.
	window = 500
)

// trial is the measuring of one part, on a deployment of its own.
type trial struct {
	out             io.Writer
	samples, shrink int

	*target.Target
	// core is one of a cluster's, or nil.
	core          *launcher.Node
	admin, reader *dunlin.Client
	readerToken   string
	// writer is the connection that makes the data.
	writer *wire.Conn
	body   bytes.Buffer
}

type part struct {
	name string
	run  func(*trial, context.Context) error
}

func parts() []part {
	return []part{
		{"list", (*trial).channelList}, {"thread", (*trial).longThread},
		{"reactions", (*trial).pastReactions}, {"deletions", (*trial).pastDeletions},
		{membersPart, (*trial).offlineMembers}, {"receipts", (*trial).crowdReads},
	}
}

func partNames() []string {
	names := []string{routesPart}
	for _, p := range parts() {
		names = append(names, p.name)
	}
	return names
}

func runTrials(ctx context.Context, options target.Options, only string, settings trial) error {
	fmt.Fprintln(settings.out, "| measure | result | target | |\n| --- | ---: | --- | --- |")
	for _, p := range parts() {
		if only != "" && only != p.name {
			continue
		}
		t, options := settings, options
		if p.name == membersPart {
			// The index writes far more for a lone message than the store, and more as it grows.
			options.Env = append(slices.Clone(options.Env), "DUNLIN_SEARCH=false")
		}
		options.Configure = func(node *launcher.Node) {
			if node.Role == protocol.NodeCore {
				t.core = node
			}
		}
		if err := target.Run(ctx, options, func(ctx context.Context, deployment *target.Target) error { return t.run(ctx, deployment, p) }); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return nil
}

func (t *trial) run(ctx context.Context, deployment *target.Target, p part) (err error) {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	t.Target = deployment
	if t.admin, err = t.Client("admin", protocol.RoleAdmin, 0); err != nil {
		return err
	}
	if t.reader, err = t.Client("reader", protocol.RoleMember, 0); err != nil {
		return err
	}
	if t.readerToken, err = t.Token("reader"); err != nil {
		return err
	}
	if t.writer, err = t.dial(ctx, "writer"); err != nil {
		return err
	}
	return p.run(t, ctx)
}

// dial returns a connection that ends with ctx.
func (t *trial) dial(ctx context.Context, user string) (*wire.Conn, error) {
	conn, err := t.Dial(ctx, user, 0)
	if err == nil {
		context.AfterFunc(ctx, conn.Close)
	}
	return conn, err
}

// sizes returns the usual size and ten times that.
func (t *trial) sizes(usual int) []int { return []int{usual / t.shrink, growth * usual / t.shrink} }

// report prints a figure. A miss does not fail the run, since noise can cause one.
func (t *trial) report(measure, result, goal string, met bool) {
	verdict := "met"
	if !met {
		verdict = "**missed**"
	}
	fmt.Fprintf(t.out, "| %s | %s | %s | %s |\n", measure, result, goal, verdict)
}

// note prints a figure that has no target.
func (t *trial) note(measure, result string) {
	fmt.Fprintf(t.out, "| %s | %s | | |\n", measure, result)
}

// create makes a channel of the writer and the reader.
func (t *trial) create(ctx context.Context, id string) error {
	return errOf(t.admin.CreateChannel(ctx, protocol.CreateChannelRequest{ID: id, Kind: protocol.KindPrivate, Members: []string{"writer", "reader"}}))
}

// get returns the reader's answer, good until the next call. It is not decoded, since that
// would add the same time to every page and bring any two nearer.
func (t *trial) get(ctx context.Context, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.Edges[0]+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+t.readerToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	t.body.Reset()
	if _, err = t.body.ReadFrom(response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %.300s", path, t.body.Bytes())
	}
	return t.body.Bytes(), err
}

// pipeline has the writer send count frames, a window at a time, and returns their acks.
func (t *trial) pipeline(count int, frame func(i int, id *int64) any) ([]protocol.Sent, error) {
	acks := make([]protocol.Sent, count)
	var out []byte
	for first := 0; first < count; first += window {
		waiting := min(window, count-first)
		var err error
		out = out[:0]
		for i := first; i < first+waiting && err == nil; i++ {
			out, err = protocol.AppendFrame(out, frame(i, new(int64(i))))
		}
		if err == nil {
			err = t.writer.Write(out)
		}
		for waiting > 0 && err == nil {
			var answer []byte
			if answer, err = t.writer.Next(); wire.Is(answer, protocol.TypeError) {
				err = wire.Refusal(answer)
			} else if wire.Is(answer, protocol.TypeAck) {
				waiting, err = waiting-1, protocol.Unmarshal(answer, &acks[wire.Number(wire.After(answer, `"id":`))])
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return acks, nil
}

func (t *trial) sendEach(count int, request func(i int) protocol.SendRequest) ([]protocol.Sent, error) {
	return t.pipeline(count, func(i int, id *int64) any {
		return &protocol.SendFrame{Header: protocol.Header{Type: protocol.TypeSend, ID: id}, SendRequest: request(i)}
	})
}

func (t *trial) send(channelID string, count int) ([]protocol.Sent, error) {
	request := message(channelID)
	return t.sendEach(count, func(int) protocol.SendRequest { return request })
}

func (t *trial) delete(messages []protocol.Sent) error {
	return errOf(t.pipeline(len(messages), func(i int, id *int64) any {
		return &protocol.DeleteFrame{Header: protocol.Header{Type: protocol.TypeDelete, ID: id}, MessageRef: refTo(messages[i])}
	}))
}

func refTo(sent protocol.Sent) protocol.MessageRef {
	return protocol.MessageRef{ChannelID: sent.ChannelID, TS: sent.TS}
}
