package gossip

import (
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/serf/serf"

	"github.com/dunlin-im/dunlin/internal/pki"
)

const (
	defaultProbeInterval = time.Second
	// exchangeTimeout bounds a dial, and then an exchange of state, with one node.
	exchangeTimeout = 2 * time.Second
	// forgetAfter is how long a dead node's address is still tried. After a longer
	// partition, the seeds join the halves.
	forgetAfter = time.Hour
	// rememberedEvents is small because every exchange of state carries them all.
	rememberedEvents = 64
)

// Config says who a node is and where it gossips.
type Config struct {
	Self Node
	// Bind is the host:port for TCP and UDP. Port 0 picks a free one.
	Bind string
	// Advertise is the host:port that others are told. It defaults to the bound
	// address, and is required if that is all interfaces.
	Advertise string
	// Seeds are host:port of some other nodes. A name stands for all its addresses.
	Seeds []string
	// Credentials encrypt the gossip. With nil, it stays on loopback. They follow their folder for
	// as long as the node gossips, so its links should share them.
	Credentials *pki.Credentials
	Logger      *slog.Logger
	// ProbeInterval sets the pace of everything. At the default of a second, a
	// death is noticed in 6 to 10.
	ProbeInterval time.Duration

	library *libraryLog
}

func (c Config) validate() error {
	if c.Self.Name == "" {
		return errors.New("a node needs a name")
	}
	if own := c.Credentials; own != nil && (own.Name != c.Self.Name || own.Role != c.Self.Role) {
		return fmt.Errorf("the credentials are those of the %s %s, not of the %s %s", own.Role, own.Name, c.Self.Role, c.Self.Name)
	}
	addresses := append([]string{c.Bind}, c.Seeds...)
	for _, optional := range []string{c.Advertise, c.Self.RelayAddr} {
		if optional != "" {
			addresses = append(addresses, optional)
		}
	}
	for _, address := range addresses {
		if err := pki.CheckAddress(c.Credentials, address); err != nil {
			return err
		}
	}
	return nil
}

func (c Config) forSerf(network *transport, keys *memberlist.Keyring, events chan<- serf.Event) *serf.Config {
	members := memberlist.DefaultLANConfig()
	members.Transport = network
	members.Logger = c.libraryLogger()
	members.TCPTimeout = exchangeTimeout
	members.ProbeInterval = c.ProbeInterval
	members.ProbeTimeout = c.ProbeInterval / 2
	members.GossipInterval = c.ProbeInterval / 10
	// A restarted node that has no seeds is found by this exchange.
	members.PushPullInterval = 2 * c.ProbeInterval
	// Its compressor costs more than packets this small could save.
	members.EnableCompression = false
	members.Keyring = keys

	config := serf.DefaultConfig()
	config.MemberlistConfig = members
	config.NodeName = c.Self.serfName()
	config.Tags = c.Self.tags()
	config.EventCh = events
	config.EventBuffer = rememberedEvents
	config.Logger = members.Logger
	config.DisableCoordinates = true
	config.EnableNameConflictResolution = false
	config.ReconnectInterval = c.ProbeInterval
	config.ReconnectTimeout = forgetAfter
	config.TombstoneTimeout = forgetAfter
	// Leaving waits for up to three broadcasts, and then the delay.
	config.BroadcastTimeout = 3 * members.GossipInterval
	config.LeavePropagateDelay = members.GossipInterval
	return config
}

func (c Config) libraryLogger() *log.Logger { return log.New(c.library, "", 0) }
