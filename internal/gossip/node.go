package gossip

import (
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// nodeTag is the one Serf tag. All tags share 512 bytes, which text would not fit.
const nodeTag = "n"

// Node is what a process says of itself. Its first four fields never change.
type Node struct {
	Name   string
	Role   protocol.NodeRole
	Region string
	// Incarnation tells one run of a node from the next. Join sets it if it is zero.
	Incarnation uint64

	// RelayAddr is the host:port at which a core is dialled.
	RelayAddr string
	Draining  bool
	// Sessions is the node's load.
	Sessions int
	// TableVersion counts the sessions that an edge has opened and closed.
	TableVersion uint64
	// Edge is where clients reach an edge. Its Name and Region are the node's.
	Edge protocol.Edge
}

// newIncarnation rises with the clock, and its random low bits keep nodes that
// start together apart.
func newIncarnation() uint64 {
	const randomBits = 20
	return uint64(time.Now().UnixMilli())<<randomBits | rand.Uint64N(1<<randomBits)
}

// serfName differs between runs. Under one name, Serf would ignore a node that
// came back at a new address until it had found the old one dead.
func (n Node) serfName() string { return n.Name + "@" + strconv.FormatUint(n.Incarnation, 36) }

func (n Node) tags() map[string]string {
	tag := &wire.Node{
		Name: n.Name, Role: string(n.Role), Region: n.Region, Incarnation: n.Incarnation,
		RelayAddr: n.RelayAddr, Draining: n.Draining, Sessions: uint64(n.Sessions), TableVersion: n.TableVersion,
		Url: n.Edge.URL, WebsocketUrl: n.Edge.WebSocketURL, WebtransportUrl: n.Edge.WebTransportURL,
	}
	for _, hash := range n.Edge.CertificateHashes {
		tag.CertificateHashes = append(tag.CertificateHashes, hash.Value)
	}
	return map[string]string{nodeTag: string(wire.Marshal(tag))}
}

// nodeFrom reports false for a member that is not a Dunlin node.
func nodeFrom(tags map[string]string) (Node, bool) {
	var tag wire.Node
	if err := tag.UnmarshalVT([]byte(tags[nodeTag])); err != nil || tag.Name == "" {
		return Node{}, false
	}
	n := Node{
		Name: tag.Name, Role: protocol.NodeRole(tag.Role), Region: tag.Region, Incarnation: tag.Incarnation,
		RelayAddr: tag.RelayAddr, Draining: tag.Draining, Sessions: int(tag.Sessions), TableVersion: tag.TableVersion,
	}
	if tag.Url != "" {
		n.Edge = protocol.Edge{Name: n.Name, Region: n.Region, URL: tag.Url, WebSocketURL: tag.WebsocketUrl, WebTransportURL: tag.WebtransportUrl}
		for _, hash := range tag.CertificateHashes {
			n.Edge.CertificateHashes = append(n.Edge.CertificateHashes, protocol.CertificateHash{Algorithm: protocol.HashSHA256, Value: hash})
		}
	}
	return n, true
}
