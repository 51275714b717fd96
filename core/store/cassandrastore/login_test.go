//go:build cluster

package cassandrastore

import (
	"errors"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/core/store/storetest"
	"github.com/dunlin-im/dunlin/deploy/services"
)

// One node serves for all these refusals, because a node is slow to start.
func TestTLSPasswordAndPeriodicSync(t *testing.T) {
	identity := storetest.LoopbackIdentity(t)
	cassandra := ownCassandra(t, services.CassandraOptions{
		Settings: []services.Settings{services.PasswordLogin(), services.ClientTLS(identity), services.PeriodicSync()},
	})
	check(t, cassandra.AwaitSuperuser(t.Context()))
	config := newConfig(t, cassandra.Addresses())
	config.Username, config.Password, config.CAFile = "cassandra", "cassandra", identity

	if _, err := Open(t.Context(), config); !errors.Is(err, ErrLostAcks) || !strings.Contains(err.Error(), "commitlog_sync is periodic") {
		t.Errorf("Open = %v, want ErrLostAcks", err)
	}
	config.AcceptLostAcks = true
	s := mustOpen(t, config)
	check(t, s.Takeover(t.Context(), 0, 1, []byte("first")))
	wantJournal(t, s, 0, "first")

	const wrongPassword = "not-the-password"
	for name, change := range map[string]func(*Config){
		"a wrong password":     func(c *Config) { c.Password = wrongPassword },
		"no password":          func(c *Config) { c.Username, c.Password = "", "" },
		"no TLS":               func(c *Config) { c.CAFile = "" },
		"an unknown authority": func(c *Config) { c.CAFile = storetest.LoopbackIdentity(t) },
	} {
		wrong := config
		change(&wrong)
		_, err := Open(t.Context(), wrong)
		t.Logf("%s: %v", name, err)
		if err == nil || strings.Contains(err.Error(), wrongPassword) {
			t.Errorf("with %s, Open = %v", name, err)
		}
	}
}
