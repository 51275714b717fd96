package cassandrastore

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gocql/gocql"
)

// ErrLostAcks means that Cassandra may acknowledge a write that a loss of power undoes.
var ErrLostAcks = errors.New("an acknowledged message could be lost")

// nodeSettings is what one node says of itself. A setting is empty if it cannot be read.
type nodeSettings struct {
	address       string
	commitlogSync string
	paxosVariant  string
}

func (a *admin) checkSettings(ctx context.Context) error {
	var reachable []nodeSettings
	for _, node := range a.nodes {
		settings, err := a.readSettings(ctx, node)
		log := a.config.Logger.With("node", settings.address)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, gocql.ErrNoConnections):
			log.Warn("a Cassandra node is down, so its commitlog_sync is not checked")
			continue
		case err != nil:
			log.Warn("cannot read a Cassandra node's settings", "error", err)
		default:
			log.Info("found a Cassandra node", "datacenter", a.datacenter, "commitlog_sync", settings.commitlogSync, "paxos_variant", settings.paxosVariant)
			if settings.paxosVariant != "v2" {
				log.Warn("set paxos_variant to v2 in cassandra.yaml: others are slower, or unsafe while nodes join and leave")
			}
		}
		reachable = append(reachable, settings)
	}
	err := checkDurable(reachable)
	if err != nil && a.config.AcceptLostAcks {
		a.config.Logger.Warn("serving although an acknowledged message could be lost, as --accept-lost-acks allows")
		return nil
	}
	return err
}

func (a *admin) readSettings(ctx context.Context, node *gocql.HostInfo) (nodeSettings, error) {
	settings := nodeSettings{address: node.ConnectAddressAndPort()}
	rows := a.query(ctx, []*gocql.HostInfo{node}, `SELECT name, value FROM system_views.settings WHERE name IN ('commitlog_sync', 'paxos_variant')`).Iter()
	var name, value string
	for rows.Scan(&name, &value) {
		if name == "commitlog_sync" {
			settings.commitlogSync = value
		} else {
			settings.paxosVariant = value
		}
	}
	return settings, rows.Close()
}

// checkDurable returns ErrLostAcks unless every node syncs a write before it answers.
func checkDurable(nodes []nodeSettings) error {
	var faults []string
	for _, node := range nodes {
		switch node.commitlogSync {
		case "batch", "group":
		case "":
			faults = append(faults, "commitlog_sync cannot be read from system_views.settings on "+node.address)
		default:
			faults = append(faults, fmt.Sprintf("commitlog_sync is %s on %s", node.commitlogSync, node.address))
		}
	}
	if len(nodes) == 0 {
		faults = append(faults, "commitlog_sync cannot be read, as no node of the datacenter is up")
	}
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s; set it to batch or group in cassandra.yaml, or pass --accept-lost-acks", ErrLostAcks, strings.Join(faults, ", "))
}
