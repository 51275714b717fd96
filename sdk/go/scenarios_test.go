package dunlin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// fields is a frame or an update of any type, or the part of one that must match.
type fields = map[string]any

// scenarioStep is described in sdk/scenarios/README.md.
type scenarioStep struct {
	Accept, Client, Server, Update fields
	As, Closed                     string
	Drop, Started, Restart         bool
	Send                           *protocol.SendRequest
	Read                           *protocol.Receipt
	Result                         *struct {
		Key  string
		Seq  uint64
		Code protocol.Code
	}
}

func TestSharedScenarios(t *testing.T) {
	t.Parallel()
	var file struct {
		Prelude   []scenarioStep
		Scenarios []struct {
			Name         string
			Bare, Renews bool
			Steps        []scenarioStep
		}
	}
	if err := json.Unmarshal(must(os.ReadFile("../scenarios/scenarios.json")), &file); err != nil || len(file.Scenarios) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, scenario := range file.Scenarios {
		t.Run(scenario.Name, func(t *testing.T) {
			t.Parallel()
			run := &scenarioRun{fakeServer: newFakeServer(t), ids: map[string]any{}, sends: map[string]*dunlin.Pending{}}
			run.config.Token = "token-1"
			if scenario.Renews {
				var issued atomic.Int64
				run.config = dunlin.Config{TokenSource: func(context.Context) (string, error) { return fmt.Sprint("token-", issued.Add(1)), nil }}
			}
			run.open(dunlin.Position{})
			steps := scenario.Steps
			if !scenario.Bare {
				steps = slices.Concat(file.Prelude, steps)
			}
			for _, step := range steps {
				run.take(step)
			}
		})
	}
}

type scenarioRun struct {
	*fakeServer
	config dunlin.Config
	conn   *dunlin.Conn
	peer   *peer
	ids    map[string]any
	sends  map[string]*dunlin.Pending
}

func (r *scenarioRun) open(from dunlin.Position) {
	r.conn = r.start(r.config, dunlin.Options{Transport: dunlin.WebSocket, Resume: from})
}

func (r *scenarioRun) take(step scenarioStep) {
	switch {
	case step.Accept != nil:
		r.peer = r.accept()
		r.match(fieldsOf(r.peer.hello), step.Accept)
	case step.Client != nil:
		frame := expect[fields](r.peer, protocol.FrameType(fmt.Sprint(step.Client["type"])))
		r.match(frame, step.Client)
		r.ids[step.As] = frame["id"]
	case step.Server != nil:
		frame := fieldsOf(step.Server)
		if name, named := frame["id"].(string); named {
			frame["id"] = r.ids[name]
		}
		r.peer.write(frame)
	case step.Drop:
		r.peer.drop()
	case step.Started:
		r.check(r.conn.WaitReady(r.ctx))
	case step.Send != nil:
		r.sends[step.Send.IdempotencyKey] = must(r.conn.Enqueue(*step.Send))
	case step.Read != nil:
		r.check(r.conn.MarkRead(step.Read.ChannelID, step.Read.Seq))
	case step.Update != nil:
		r.match(r.nextUpdate(), step.Update)
	case step.Result != nil:
		sent, err := r.sends[step.Result.Key].Wait(r.ctx)
		if sent.Seq != step.Result.Seq || err != nil && !protocol.HasCode(err, step.Result.Code) {
			r.t.Fatalf("the send ended with %+v, %v; want %+v", sent, err, *step.Result)
		}
	case step.Restart:
		r.conn.Close()
		r.open(r.conn.Position())
	case step.Closed != "":
		for _, err := range r.conn.Events(r.ctx) {
			if !protocol.HasCode(err, protocol.Code(step.Closed)) {
				r.t.Fatalf("the connection gave %v, want it to end with %s", err, step.Closed)
			}
		}
	default:
		r.t.Fatal("a step is of no known kind")
	}
}

func (r *scenarioRun) check(err error) {
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *scenarioRun) nextUpdate() fields {
	typed := func(name string, value any) fields {
		update := fieldsOf(value)
		update["type"] = name
		return update
	}
	for {
		update, err := r.conn.Next(r.ctx)
		r.check(err)
		switch update := update.(type) {
		case dunlin.Event:
			return fieldsOf(update.Event)
		case dunlin.Receipt:
			return typed("receipt", update.Receipt)
		case dunlin.Preferences:
			return typed("preferences", update.ChannelPreferences)
		case dunlin.ChannelLost:
			return fields{"type": "lost", "channel_id": update.ChannelID}
		case dunlin.Reset:
			return fields{"type": "reset"}
		}
	}
}

func fieldsOf(value any) (all fields) {
	if err := protocol.Unmarshal(must(protocol.Marshal(value)), &all); err != nil {
		panic(err)
	}
	return all
}

func (r *scenarioRun) match(got, want fields) {
	absent := func(value any) bool { return value == nil || value == false || reflect.DeepEqual(value, fields{}) }
	for name, value := range want {
		if !reflect.DeepEqual(got[name], value) && (!absent(got[name]) || !absent(value)) {
			r.t.Fatalf("got %v, want %v", got, want)
		}
	}
}
