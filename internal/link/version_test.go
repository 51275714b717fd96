package link

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/link/linktest"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// longSilence is more than a busy machine takes over a handshake.
const longSilence = 20 * time.Second

// versionEdges says what version the core's end of a link has.
type versionEdges struct{ fakeEdges }

func (versionEdges) Admit(r *Request) { replyWithVersion(r) }

func replyWithVersion(r *Request) { r.Reply([]byte{byte(r.From.Version)}, nil) }

// warnings drops what it has no room for.
type warnings chan string

func (w warnings) Write(line []byte) (int, error) {
	select {
	case w <- string(line):
	default:
	}
	return len(line), nil
}

func TestNodesAgreeOnTheHighestVersionThatBothSpeak(t *testing.T) {
	t.Parallel()
	cluster, refusals := linktest.NewCluster(t), make(warnings, 100)
	core := gossip.Node{Name: "core-1", Role: protocol.NodeCore}
	listener, err := Listen(linktest.AnyPort, cluster.Credentials(core))
	linktest.Must(t, err)
	core.RelayAddr = listener.Addr().String()
	logger := slog.New(slog.NewTextHandler(refusals, &slog.HandlerOptions{Level: slog.LevelWarn}))
	server := NewServer(Config{Gossip: cluster.Join(core), Credentials: cluster.Credentials(core), Versions: Versions{3, 5}, Silence: longSilence, Logger: logger}, 1)
	server.Serve(listener, replyWithVersion, versionEdges{})
	t.Cleanup(func() { _ = server.Close(t.Context()) })

	for role, method := range map[protocol.NodeRole]Method{protocol.NodeEdge: MethodAdmit, protocol.NodeCore: echo, protocol.NodeTiering: echo} {
		node := gossip.Node{Name: "other-" + string(role), Role: role}
		cfg := Config{Gossip: cluster.Join(node), Credentials: cluster.Credentials(node), Silence: longSilence}.WithDefaults()
		for speaks, want := range map[Versions]uint32{{3, 5}: 5, {1, 3}: 3, {4, 4}: 4, {5, 9}: 5, {1, 9}: 5} {
			cfg.Versions = speaks
			conn, _, err := dialLink(t.Context(), cfg, core)
			linktest.Must(t, err)
			var running sync.WaitGroup
			running.Go(func() { _ = conn.run(ignore{}) })
			theirs, err := conn.Call(t.Context(), method, nil)
			if linktest.Must(t, err); conn.Peer().Version != want || uint32(theirs[0]) != want {
				t.Errorf("a %s with %v has version %d, and the core %d; want %d", role, speaks, conn.Peer().Version, theirs[0], want)
			}
			conn.Drop(errStopping)
			running.Wait()
		}
		for speaks, upgrade := range map[Versions][2]string{{1, 2}: {"this", "that"}, {6, 6}: {"that", "this"}} {
			cfg.Versions = speaks
			_, _, err := dialLink(t.Context(), cfg, core)
			if want := fmt.Sprintf(`"core-1" speaks versions 3 to 5 of the relay protocol, and this node %v: upgrade %s node`, speaks, upgrade[0]); fmt.Sprint(err) != want {
				t.Errorf("a %s was told %v, want %s", role, err, want)
			}
			want := fmt.Sprintf("speaks %v of the relay protocol, and this node versions 3 to 5: upgrade %s node", speaks, upgrade[1])
			if logged := linktest.Receive(t, refusals); !strings.Contains(logged, node.Name) || !strings.Contains(logged, want) {
				t.Errorf("the core logged %s, want %s", logged, want)
			}
		}
	}
}

func TestAHelloWithOneVersionSpeaksOnlyThat(t *testing.T) {
	var hello wire.Hello
	linktest.Must(t, hello.UnmarshalVT([]byte{1 << 3, 1})) // field 1 is 1
	if got, err := (Versions{1, 2}).agree(&hello); got != 1 || err != nil {
		t.Errorf("agreed on %d, %v", got, err)
	}
}
