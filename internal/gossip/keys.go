package gossip

import (
	"bytes"
	"errors"
	"slices"

	"github.com/hashicorp/memberlist"
)

// followCredentials keeps a node's credentials, and the keys of its gossip, as its folder has them.
func (c *Cluster) followCredentials(ring *memberlist.Keyring) {
	credentials := c.cfg.Credentials
	credentials.Follow(c.running, c.cfg.ProbeInterval, c.cfg.Logger, func() {
		if err := setKeys(ring, credentials.GossipKeys()); err != nil {
			c.cfg.Logger.Error("cannot change the gossip keys", "error", err)
		}
	})
}

// setKeys adds before it removes, so the ring is never empty, which would mean plaintext.
func setKeys(ring *memberlist.Keyring, keys [][]byte) (err error) {
	for _, key := range keys {
		err = errors.Join(err, ring.AddKey(key))
	}
	err = errors.Join(err, ring.UseKey(keys[0]))
	// Removing any key but the last shifts a slice that a reader may be using.
	for _, held := range slices.Backward(ring.GetKeys()) {
		if !slices.ContainsFunc(keys, func(key []byte) bool { return bytes.Equal(key, held) }) {
			err = errors.Join(err, ring.RemoveKey(held))
		}
	}
	return err
}
