// Centrifuge is the library inside Centrifugo with its batching of writes on, which Centrifugo itself
// offers only in its paid edition. It keeps a short history in memory, and checks no token or permission.
package main

import (
	"context"
	"flag"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/centrifugal/centrifuge"

	"github.com/dunlin-im/dunlin/bench/internal/command"
)

func main() { command.Main("centrifuge", run) }

func run(ctx context.Context, args []string, _ io.Writer) error {
	flags := flag.NewFlagSet("centrifuge", flag.ExitOnError)
	address := flags.String("listen", "127.0.0.1:0", "the `address` to serve")
	delay := flags.Duration("delay", 100*time.Millisecond, "how long a connection gathers frames for one write")
	certificate := flags.String("tls-cert", "", "a PEM `file`, which turns TLS on")
	key := flags.String("tls-key", "", "the `file` of its key")
	if err := flags.Parse(args); err != nil {
		return err
	}
	node, err := startNode(*delay)
	if err != nil {
		return err
	}
	sockets := centrifuge.WebsocketConfig{UseWriteBufferPool: true, ReadBufferSize: 512, WriteBufferSize: 16 << 10}
	server := &http.Server{Addr: *address, Handler: centrifuge.NewWebsocketHandler(node, sockets)}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if *certificate != "" {
		return server.ListenAndServeTLS(*certificate, *key)
	}
	return server.ListenAndServe()
}

func startNode(delay time.Duration) (*centrifuge.Node, error) {
	node, err := centrifuge.New(centrifuge.Config{})
	if err != nil {
		return nil, err
	}
	var users atomic.Int64
	node.OnConnecting(func(context.Context, centrifuge.ConnectEvent) (centrifuge.ConnectReply, error) {
		return centrifuge.ConnectReply{
			Credentials: &centrifuge.Credentials{UserID: "u" + strconv.FormatInt(users.Add(1), 10)},
			WriteDelay:  delay, WriteWithTimer: true, MaxMessagesInFrame: -1, ReplyWithoutQueue: true,
		}, nil
	})
	node.OnConnect(func(client *centrifuge.Client) {
		client.OnSubscribe(func(_ centrifuge.SubscribeEvent, reply centrifuge.SubscribeCallback) {
			reply(centrifuge.SubscribeReply{Options: centrifuge.SubscribeOptions{EnableRecovery: true}}, nil)
		})
		client.OnPublish(func(event centrifuge.PublishEvent, reply centrifuge.PublishCallback) {
			reply(centrifuge.PublishReply{Options: centrifuge.PublishOptions{HistorySize: 300, HistoryTTL: 5 * time.Minute, ClientInfo: event.ClientInfo}}, nil)
		})
	})
	return node, node.Run()
}
