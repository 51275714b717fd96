package cassandrastore

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"time"

	"github.com/gocql/gocql"
)

const (
	// statementTimeout is just over Cassandra's own limit for a write, so that a live
	// node gets to say what went wrong and only a silent one is avoided.
	statementTimeout  = 2500 * time.Millisecond
	reconnectInterval = 500 * time.Millisecond
)

// Config says where a region's keyspace is.
type Config struct {
	// Hosts are some of the nodes, as host or host:port. The rest are discovered.
	Hosts []string
	// Keyspace is up to 48 lower-case letters, digits and underscores, a letter first.
	Keyspace string
	// Datacenter is the only one that is spoken to. If empty, it is that of Hosts.
	Datacenter string
	// Replication is the number of copies in a keyspace that Open has to create. If
	// zero, it is three, or the number of nodes if there are fewer.
	Replication int

	Username, Password string

	// TLS encrypts connections and verifies the nodes. Naming any of the files implies it.
	TLS bool
	// CAFile replaces the system's roots. CertFile and KeyFile identify this client.
	CAFile, CertFile, KeyFile string

	// AcceptLostAcks allows nodes that acknowledge a write before it is on disk.
	AcceptLostAcks bool
	Logger         *slog.Logger
}

// keyspaceName admits only names that are safe to put in a statement's text.
var keyspaceName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,47}$`)

func (c Config) validate() error {
	switch {
	case len(c.Hosts) == 0:
		return errors.New("no host is given")
	case !keyspaceName.MatchString(c.Keyspace):
		return errors.New("a keyspace's name is up to 48 lower-case letters, digits and underscores, and starts with a letter")
	case c.Keyspace == "system" || strings.HasPrefix(c.Keyspace, "system_"):
		return errors.New("that keyspace's name is reserved for Cassandra")
	case c.Replication < 0:
		return errors.New("the replication factor is negative")
	case c.Password != "" && c.Username == "":
		return errors.New("a password needs a user name")
	case (c.CertFile == "") != (c.KeyFile == ""):
		return errors.New("a client certificate and its key must be given together")
	}
	return nil
}

// cluster returns the driver's settings for one session. It sets no retry policy,
// because the driver would apply one to any statement.
func (c Config) cluster(policy gocql.HostSelectionPolicy) *gocql.ClusterConfig {
	cluster := gocql.NewCluster(c.Hosts...)
	cluster.ProtoVersion = 4
	cluster.Consistency = gocql.LocalQuorum
	cluster.SerialConsistency = gocql.LocalSerial
	cluster.PoolConfig.HostSelectionPolicy = policy
	cluster.Timeout = statementTimeout
	cluster.ConnectTimeout = statementTimeout
	cluster.ReconnectInterval = reconnectInterval
	cluster.ReconnectionPolicy = &gocql.ConstantReconnectionPolicy{MaxRetries: 1}
	cluster.Logger = driverLogger{c.Logger}
	if c.Username != "" {
		cluster.Authenticator = gocql.PasswordAuthenticator{Username: c.Username, Password: c.Password}
	}
	if c.TLS || c.CAFile != "" || c.CertFile != "" {
		cluster.SslOpts = &gocql.SslOptions{
			Config: &tls.Config{MinVersion: tls.VersionTLS12},
			CaPath: c.CAFile, CertPath: c.CertFile, KeyPath: c.KeyFile,
			EnableHostVerification: true,
		}
	}
	return cluster
}

// driverLogger logs at the debug level: the driver reports every failed redial.
type driverLogger struct{ logger *slog.Logger }

func (l driverLogger) Print(v ...any) {
	l.logger.Debug("the Cassandra driver reports", "detail", strings.TrimSpace(fmt.Sprint(v...)))
}
func (l driverLogger) Printf(format string, v ...any) { l.Print(fmt.Sprintf(format, v...)) }
func (l driverLogger) Println(v ...any)               { l.Print(fmt.Sprintln(v...)) }
