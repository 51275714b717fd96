package dunlin

import (
	"context"
	"errors"
	"iter"
	"sync"

	"github.com/dunlin-im/dunlin/protocol"
)

// ErrClosed is the error of a [Conn] that was ended by [Conn.Close].
var ErrClosed = errors.New("the connection is closed")

// Conn is one device's live connection. It reconnects by itself until it is
// closed, or until the server says that coming back cannot help. It is safe for
// concurrent use.
type Conn struct {
	client  *Client
	options Options
	stop    context.CancelFunc
	stopped chan struct{}
	// work wakes the writer, and networkChanged whoever minds the socket.
	work, networkChanged bell

	mu       sync.Mutex // guards the fields below, and is never held during I/O
	feed     *feed
	outbox   *outbox
	receipts *receiptBox
	asks     askBox
	signals  signals
	ids      frameIDs
	identity protocol.Identity
	status   Status
	// statusIsNew says that Next has yet to hand over status.
	statusIsNew bool
	// updates tells of a change in feed or status, and answers in outbox, receipts or asks.
	updates, answers broadcast
}

// Connect opens a live connection. It returns once each channel's starting point
// is fixed, so that every event from then on is certain to be handed over. It
// keeps trying until ctx ends, which has no effect once it has returned.
func (c *Client) Connect(ctx context.Context, options Options) (*Conn, error) {
	conn, err := c.Start(options)
	if err != nil {
		return nil, err
	}
	if err := conn.WaitReady(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// Start is [Client.Connect] without the wait, for an app that may start offline.
func (c *Client) Start(options Options) (*Conn, error) {
	options, err := options.withDefaults()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	conn := &Conn{
		client: c, options: options, stop: stop, stopped: make(chan struct{}),
		work: newBell(), networkChanged: newBell(),
		feed: newFeed(options), outbox: newOutbox(options.OutboxMessages), receipts: newReceiptBox(),
		asks: askBox{flying: map[int64]*ask{}}, status: Status{State: Connecting},
	}
	go func() {
		defer close(conn.stopped)
		defer stop()
		conn.finish(conn.stayConnected(ctx))
	}()
	return conn, nil
}

// WaitReady waits for what [Client.Connect] waits for.
func (c *Conn) WaitReady(ctx context.Context) error {
	err := c.await(ctx, &c.updates, c.feed.started)
	if status := c.Status(); err != nil && status.State != Closed {
		return gaveUp(ctx, status.Err)
	}
	return err
}

// Close ends the connection and waits for its goroutines. Sends that have no ack
// fail with [ErrClosed], though the server may have stored them.
func (c *Conn) Close() {
	c.stop()
	<-c.stopped
}

// Next waits for the next update. Once the connection has ended and all that it
// received is handed over, the error is [ErrClosed] or the reason why it cannot go on.
//
// An app may read slowly or not at all: memory stays bounded and sends carry on.
func (c *Conn) Next(ctx context.Context) (Update, error) {
	var update Update
	err := c.await(ctx, &c.updates, func() bool {
		if c.statusIsNew {
			update, c.statusIsNew = c.status, false
		} else if update = c.feed.take(); update != nil && c.feed.wantsSync() {
			c.work.ring()
		}
		return update != nil
	})
	return update, err
}

// Events yields the events among what [Conn.Next] returns, and discards the other
// updates. It ends after yielding an error.
func (c *Conn) Events(ctx context.Context) iter.Seq2[protocol.Event, error] {
	return func(yield func(protocol.Event, error) bool) {
		for {
			update, err := c.Next(ctx)
			if err != nil {
				yield(protocol.Event{}, err)
				return
			}
			if event, ok := update.(Event); ok && !yield(event.Event, nil) {
				return
			}
		}
	}
}

// Position returns how far the app has read: it covers what [Conn.Next] has
// returned, and nothing that still waits.
func (c *Conn) Position() Position {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.feed.position()
}

// Status returns the connection's present state.
func (c *Conn) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.status
}

// UserID returns whom the token speaks for, once the connection has signed in.
func (c *Conn) UserID() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.identity.User
}

// NetworkChanged says that the device has a new network, and returns at once.
// Over WebTransport the session moves to a new socket without reconnecting; over
// WebSocket it reconnects if its address is gone, and is otherwise tested; while
// offline the next attempt is made now. Without this call a change is still
// noticed, only later.
func (c *Conn) NetworkChanged() {
	c.client.http.CloseIdleConnections()
	c.networkChanged.ring()
}

// await calls done, under c.mu, after each change until it reports true, the
// connection has ended or ctx has.
func (c *Conn) await(ctx context.Context, changes *broadcast, done func() bool) error {
	for ctx.Err() == nil {
		c.mu.Lock()
		if done() {
			c.mu.Unlock()
			return nil
		}
		err, changed := c.closedErr(), changes.next()
		c.mu.Unlock()
		if err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// closedErr returns why the connection has ended, or nil. It needs c.mu.
func (c *Conn) closedErr() error {
	if c.status.State == Closed {
		return c.status.Err
	}
	return nil
}

// setState needs c.mu.
func (c *Conn) setState(state State, transport Transport, err error) {
	c.status.State, c.status.Transport, c.status.Err = state, transport, err
	if state != Connected {
		c.status.Edge = protocol.Edge{}
	}
	c.statusIsNew = true
	c.updates.notify()
}

func (c *Conn) finish(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setState(Closed, "", err)
	for _, pending := range c.outbox.drain() {
		pending.finish(protocol.Sent{}, err)
	}
	c.answers.notify()
}
