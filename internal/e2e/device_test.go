package e2e

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/dunlin-im/dunlin/protocol"
)

// device speaks the socket's protocol by hand, so that nothing hides a fault.
type device struct {
	t      *testing.T
	conn   *websocket.Conn
	unread []byte
	early  []frame // came before an ack that was waited for
}

// frame is one frame from the server.
type frame struct {
	protocol.Event
	line []byte
}

func decode[T any](t *testing.T, f frame) (decoded T) {
	t.Helper()
	check(t, protocol.Unmarshal(f.line, &decoded))
	return decoded
}

func (u *user) dial() *device {
	u.t.Helper()
	return u.dialWith(nil)
}

func (u *user) dialWith(options *websocket.DialOptions) *device {
	u.t.Helper()
	d := u.dialSilently(options)
	d.writef(`{"type":"hello","token":%q,"device":"test"}`, u.token)
	d.expect(protocol.TypeReady)
	return d
}

// dialSilently says no hello.
func (u *user) dialSilently(options *websocket.DialOptions) *device {
	u.t.Helper()
	conn, _, err := websocket.Dial(bounded(u.t), strings.Replace(u.URL(), "http", "ws", 1)+protocol.ConnectPath, options) //nolint:bodyclose // the library owns the body
	check(u.t, err)
	conn.SetReadLimit(protocol.MaxQueueBytes)
	u.t.Cleanup(func() { _ = conn.CloseNow() })
	return &device{t: u.t, conn: conn}
}

func (d *device) writef(format string, args ...any) {
	d.t.Helper()
	check(d.t, d.conn.Write(bounded(d.t), websocket.MessageText, fmt.Appendf(nil, format, args...)))
}

func (d *device) next() frame {
	d.t.Helper()
	if len(d.early) == 0 {
		return d.read()
	}
	first := d.early[0]
	d.early = d.early[1:]
	return first
}

// ack returns the next ack. In a cluster, a message's event can come first.
func (d *device) ack() frame {
	d.t.Helper()
	for {
		f := d.read()
		if f.Type == protocol.TypeAck {
			return f
		}
		if f.Type == protocol.TypeError {
			d.t.Fatalf("got %s, want an ack", f.line)
		}
		d.early = append(d.early, f)
	}
}

func (d *device) read() frame {
	d.t.Helper()
	if len(d.unread) == 0 {
		var err error
		_, d.unread, err = d.conn.Read(bounded(d.t))
		check(d.t, err)
	}
	var f frame
	f.line, d.unread, _ = bytes.Cut(d.unread, []byte("\n"))
	f.Event = decode[protocol.Event](d.t, f)
	return f
}

func (d *device) expect(kind protocol.FrameType) frame {
	d.t.Helper()
	f := d.next()
	if f.Type != kind {
		d.t.Fatalf("got %.300s, want a frame of type %s", f.line, kind)
	}
	return f
}

func (d *device) expectError(code protocol.Code) protocol.ErrorFrame {
	d.t.Helper()
	refusal := decode[protocol.ErrorFrame](d.t, d.expect(protocol.TypeError))
	if refusal.Code != code {
		d.t.Fatalf("got %v, want %s", &refusal.Error, code)
	}
	return refusal
}

// expectNothing checks that no frame is on its way. A sync of every channel goes
// through each one's shard, behind any event that was being announced.
func (d *device) expectNothing(channelIDs ...string) {
	d.t.Helper()
	cursors := make(map[string]uint64)
	for _, id := range channelIDs {
		cursors[id] = 1 << 50
	}
	d.writef(`{"type":"sync","partial":true,"cursors":%s}`, must(protocol.Marshal(cursors))(d.t))
	d.expect(protocol.TypeSynced)
}

// sync sends a sync and asks for every page. It returns the events, and the synced frames.
func (d *device) sync(request protocol.SyncFrame) (events []protocol.Event, pages []protocol.SyncedFrame) {
	d.t.Helper()
	request.Type = protocol.TypeSync
	d.writef("%s", must(protocol.Marshal(request))(d.t))
	for size := 0; ; {
		f := d.next()
		if size += len(f.line); size >= protocol.MaxQueueBytes/2 {
			d.t.Fatalf("a page of the sync has reached %d bytes", size)
		}
		if f.Type != protocol.TypeSynced {
			events = append(events, f.Event)
			continue
		}
		pages, size = append(pages, decode[protocol.SyncedFrame](d.t, f)), 0
		if !pages[len(pages)-1].HasMore {
			return events, pages
		}
		d.writef(`{"type":"sync","more":true}`)
	}
}

// burst sends count messages, many at a time, and returns once all are acknowledged.
func (u *user) burst(channelID string, count int, text func(i int) string) {
	u.t.Helper()
	d := u.dial()
	const window = 50
	for i := 0; i < count; i += window {
		batch := min(window, count-i)
		for j := range batch {
			d.writef(`{"type":"send","channel_id":%q,"text":%q}`, channelID, text(i+j))
		}
		for range batch {
			d.ack()
		}
	}
	check(u.t, d.conn.CloseNow())
}

func numbered(i int) string { return fmt.Sprint("message ", i) }
