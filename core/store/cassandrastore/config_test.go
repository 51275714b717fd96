package cassandrastore

import (
	"errors"
	"strings"
	"testing"
)

func TestOnlyNodesThatSyncAreAccepted(t *testing.T) {
	for _, tt := range []struct {
		name  string
		syncs []string
		want  string
	}{
		{"batch and group sync before they answer", []string{"batch", "group"}, ""},
		{"one periodic node is enough to refuse", []string{"batch", "periodic"}, "commitlog_sync is periodic on node1"},
		{"a setting that cannot be read is refused", []string{""}, "cannot be read"},
		{"so is having no node to ask", nil, "cannot be read"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			var nodes []nodeSettings
			for i, sync := range tt.syncs {
				nodes = append(nodes, nodeSettings{address: "node" + string(rune('0'+i)), commitlogSync: sync})
			}
			err := checkDurable(nodes)
			if tt.want == "" {
				check(t, err)
			} else if !errors.Is(err, ErrLostAcks) || !strings.Contains(err.Error(), tt.want) || !strings.Contains(err.Error(), "--accept-lost-acks") {
				t.Errorf("checkDurable = %v, want ErrLostAcks with %q and the flag", err, tt.want)
			}
		})
	}
}

func TestKeyspaceMustBeDurableAndInTheDatacenter(t *testing.T) {
	here := map[string]string{"east": "3"}
	check(t, checkKeyspace(Config{}, "east", here, true))
	check(t, checkKeyspace(Config{AcceptLostAcks: true}, "east", here, false))
	if err := checkKeyspace(Config{}, "east", here, false); !errors.Is(err, ErrLostAcks) {
		t.Errorf("without durable_writes: %v", err)
	}
	for _, replication := range []map[string]string{{"west": "3"}, {"east": "0"}, {"replication_factor": "3"}} {
		if checkKeyspace(Config{}, "east", replication, true) == nil {
			t.Errorf("replication %v was accepted", replication)
		}
	}
}

func TestKeyspaceNamesAreChecked(t *testing.T) {
	for name, valid := range map[string]bool{
		"dunlin_eu1": true, strings.Repeat("a", 48): true, strings.Repeat("a", 49): false,
		"": false, "eu-west": false, "Dunlin": false, "1st": false, `a"b`: false, "a\n": false, "system_auth": false,
	} {
		if err := (Config{Hosts: []string{"127.0.0.1"}, Keyspace: name}).validate(); (err == nil) != valid {
			t.Errorf("keyspace %q: %v", name, err)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
