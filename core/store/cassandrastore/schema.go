package cassandrastore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/gocql/gocql"

	"github.com/dunlin-im/dunlin/core/store"
)

const defaultReplication = 3

// migrations returns the statements that lead to each version of the schema, the
// first to version 1. A released step never changes, and each statement must be
// harmless to repeat: several cores may run a step at once, and any may die in it.
func migrations(keyspace string) [][]string {
	const (
		blobs = `partition blob, name blob, value blob, PRIMARY KEY (partition, name)`
		// Where a deleted row that comes back does no harm, tombstones need only outlast
		// hints, which are kept for three hours.
		briefGrace = `gc_grace_seconds = 10800`
		leveled    = `compaction = {'class': 'LeveledCompactionStrategy'}`
	)
	return [][]string{{
		createTable(keyspace, "registry", blobs, leveled),
		createTable(keyspace, "journal", `segment blob, position bigint, takeover boolean, record blob, PRIMARY KEY (segment, position)`, briefGrace),
		createTable(keyspace, "state", blobs, leveled),
		createTable(keyspace, "events", blobs),
		// A key is looked for on its day and the next: 49 hours cover both.
		createTable(keyspace, "keys", blobs, `default_time_to_live = 176400`, briefGrace,
			`compaction = {'class': 'TimeWindowCompactionStrategy', 'compaction_window_unit': 'HOURS', 'compaction_window_size': 12}`),
	}}
}

// createTable derives the table's id from its name. Two nodes that create a table at
// once would otherwise each pick an id, and drop what was written under the loser's.
func createTable(keyspace, name, columns string, options ...string) string {
	sum := sha256.Sum256([]byte("dunlin " + keyspace + "." + name))
	id := gocql.UUID(sum[:len(gocql.UUID{})])
	options = append(options, "ID = '"+id.String()+"'")
	return fmt.Sprintf(`CREATE TABLE IF NOT EXISTS "%s".%s (%s) WITH %s`, keyspace, name, columns, strings.Join(options, " AND "))
}

// ensureKeyspace leaves an existing keyspace as its operator made it.
func (a *admin) ensureKeyspace(ctx context.Context) error {
	var replication map[string]string
	var durable bool
	const lookUp = `SELECT replication, durable_writes FROM system_schema.keyspaces WHERE keyspace_name = ?`
	switch err := a.query(ctx, a.nodes, lookUp, a.config.Keyspace).Scan(&replication, &durable); {
	case err == nil:
		return checkKeyspace(a.config, a.datacenter, replication, durable)
	case !errors.Is(err, gocql.ErrNotFound):
		return fmt.Errorf("look for the keyspace: %w", err)
	}
	copies := a.config.Replication
	if copies == 0 {
		copies = min(defaultReplication, len(a.nodes))
	}
	if copies > len(a.nodes) {
		return fmt.Errorf("a replication factor of %d needs as many nodes, and datacenter %q has %d", copies, a.datacenter, len(a.nodes))
	}
	create := fmt.Sprintf(`CREATE KEYSPACE IF NOT EXISTS "%s" WITH replication = {'class': 'NetworkTopologyStrategy', '%s': %d}`,
		a.config.Keyspace, strings.ReplaceAll(a.datacenter, "'", "''"), copies)
	if err := a.query(ctx, a.nodes, create).Exec(); err != nil {
		return fmt.Errorf("create the keyspace: %w", err)
	}
	return nil
}

func checkKeyspace(config Config, datacenter string, replication map[string]string, durable bool) error {
	if copies := replication[datacenter]; copies == "" || copies == "0" {
		return fmt.Errorf("it must use NetworkTopologyStrategy with replicas in datacenter %q, and has %v", datacenter, replication)
	}
	if !durable && !config.AcceptLostAcks {
		return fmt.Errorf("%w: the keyspace has durable_writes off; turn it on, or pass --accept-lost-acks", ErrLostAcks)
	}
	return nil
}

func schemaRecord() store.RecordName { return store.RecordName{Group: "schema"} }

// migrate changes nothing if the schema is current, so a core then needs no right to.
// Every core sends its changes to the same node, which applies them one at a time.
func (a *admin) migrate(ctx context.Context, registry store.Registry) error {
	stored, err := registry.Get(ctx, schemaRecord())
	if hasCode(err, gocql.ErrCodeInvalid) {
		err = nil // there is no registry yet
	}
	for steps := migrations(a.config.Keyspace); err == nil; {
		var version int
		if version, err = parseVersion(stored, len(steps)); err != nil {
			break
		}
		if version == len(steps) {
			return nil
		}
		a.config.Logger.Info("migrating the Cassandra schema", "keyspace", a.config.Keyspace, "version", version+1)
		for _, statement := range steps[version] {
			if err := a.query(ctx, a.nodes, statement).Exec(); err != nil {
				return fmt.Errorf("migrate to schema version %d: %w", version+1, err)
			}
		}
		// The driver waits only after a statement that changed something, and another
		// core may have got there first. Nodes that are down never agree.
		if err := a.session.AwaitSchemaAgreement(ctx); err != nil {
			a.config.Logger.Warn("not every Cassandra node has the new schema yet", "error", err)
		}
		stored, err = registry.Swap(ctx, schemaRecord(), stored, []byte(strconv.Itoa(version+1)))
	}
	return fmt.Errorf("check the schema's version: %w", err)
}

func parseVersion(stored []byte, latest int) (int, error) {
	if stored == nil {
		return 0, nil
	}
	version, err := strconv.ParseUint(string(stored), 10, 31)
	if err == nil && int(version) > latest {
		err = fmt.Errorf("it is %d and this program knows %d: %w", version, latest, store.ErrNewerFormat)
	}
	return int(version), err
}
