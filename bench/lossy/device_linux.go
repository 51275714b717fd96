package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// device is an app with a client of its own, so it shares no connection with another.
type device struct {
	started time.Time
	conn    *dunlin.Conn

	mu      sync.Mutex
	arrived []time.Time // by message number; only appended to
}

func startDevice(config dunlin.Config, options dunlin.Options) (*device, error) {
	client, err := dunlin.New(config)
	if err != nil {
		return nil, err
	}
	d := &device{started: time.Now()}
	d.conn, err = client.Start(options)
	return d, err
}

// read notes when each message arrives, until the connection is closed.
func (d *device) read(ctx context.Context) error {
	for event, err := range d.conn.Events(ctx) {
		switch next := len(d.arrivals()); {
		case errors.Is(err, dunlin.ErrClosed):
		case err != nil:
			return err
		case event.Type != protocol.TypeMessage || event.Text != textOf(next):
			return fmt.Errorf("the event at seq %d is not message %d", event.Seq, next)
		default:
			d.mu.Lock()
			d.arrived = append(d.arrived, time.Now())
			d.mu.Unlock()
		}
	}
	return nil
}

func (d *device) arrivals() []time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.arrived
}
