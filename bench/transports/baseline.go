package main

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/webtransport-go"

	"github.com/dunlin-im/dunlin/bench/internal/certificate"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	baselineFlag     = "serve-baseline"
	baselineGreeting = "listening"
	// baselineQueue is how many frames may wait for a session before its group does.
	baselineQueue = 64
)

// baseline is the server that one would write first: the library's defaults, a reader
// and a writer for each session, and one stream write for each delivery. It sends the
// frames that Dunlin does, but checks no token, stores nothing and acknowledges nothing.
// A client's token is the name of its group.
type baseline struct {
	mu     sync.Mutex // guards groups and all in them
	groups map[string]*baselineGroup
}

type baselineGroup struct {
	seq     uint64
	members []chan []byte
}

// serveBaseline keeps its certificate in the working folder.
func serveBaseline(address string) error {
	files, err := certificate.New(".")
	if err != nil {
		return err
	}
	pair, err := tls.LoadX509KeyPair(files.File, files.KeyFile)
	if err != nil {
		return err
	}
	udp, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	b := &baseline{groups: map[string]*baselineGroup{}}
	server := &webtransport.Server{H3: &http3.Server{
		TLSConfig: http3.ConfigureTLSConfig(&tls.Config{Certificates: []tls.Certificate{pair}}),
	}}
	server.H3.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		session, err := server.Upgrade(w, r)
		if err != nil {
			return
		}
		if stream, err := session.AcceptStream(r.Context()); err == nil {
			b.serve(stream)
		}
	})
	fmt.Println(baselineGreeting)
	return server.Serve(udp)
}

// serve never takes a member out of its group, since no client leaves before the end.
func (b *baseline) serve(stream *webtransport.Stream) {
	lines := bufio.NewScanner(stream)
	var hello protocol.HelloFrame
	if !lines.Scan() || protocol.Unmarshal(lines.Bytes(), &hello) != nil {
		return
	}
	queue := make(chan []byte, baselineQueue)
	queue <- []byte(`{"type":"ready"}` + "\n")
	go func() {
		for frame := range queue {
			_, _ = stream.Write(frame) // the clients notice what is missing
		}
	}()
	b.join(hello.Token, queue)
	for lines.Scan() {
		var send protocol.SendFrame
		if protocol.Unmarshal(lines.Bytes(), &send) != nil || b.relay(hello.Device, &send) != nil {
			return
		}
	}
}

func (b *baseline) join(name string, queue chan []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.groups[name] == nil {
		b.groups[name] = new(baselineGroup)
	}
	b.groups[name].members = append(b.groups[name].members, queue)
}

func (b *baseline) relay(user string, send *protocol.SendFrame) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	group := b.groups[send.ChannelID]
	group.seq++
	frame, err := protocol.AppendFrame(nil, &protocol.Event{Type: protocol.TypeMessage, Message: protocol.Message{
		ChannelID: send.ChannelID, Seq: group.seq, TS: protocol.TS(time.Now().UnixMicro()),
		UserID: user, Text: send.Text, IdempotencyKey: send.IdempotencyKey,
	}})
	if err != nil {
		return err
	}
	for _, queue := range group.members {
		queue <- frame
	}
	return nil
}
