package launcher

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	envPrefix      = "DUNLIN_"
	envTokenSecret = "DUNLIN_TOKEN_SECRET"
	envCassandra   = "DUNLIN_CASSANDRA"
	envReplication = "DUNLIN_CASSANDRA_REPLICATION"
	envKeyspace    = "DUNLIN_CASSANDRA_KEYSPACE"
	envRedis       = "DUNLIN_REDIS"
	envS3          = "DUNLIN_S3_ENDPOINT"
	envS3Bucket    = "DUNLIN_S3_BUCKET"
	envS3AccessKey = "DUNLIN_S3_ACCESS_KEY"
	envS3SecretKey = "DUNLIN_S3_SECRET_KEY"

	envElasticsearch = "DUNLIN_ELASTICSEARCH"
	envKafka         = "DUNLIN_KAFKA"
)

// notForEdges holds the prefixes of the variables that name the region's servers.
var notForEdges = []string{envCassandra, envRedis, "DUNLIN_S3_", envElasticsearch, envKafka}

// environment holds the DUNLIN_* variables for the nodes.
type environment map[string]string

func newEnvironment(pairs []string) environment {
	env := environment{}
	for _, pair := range pairs {
		if name, value, _ := strings.Cut(pair, "="); strings.HasPrefix(name, envPrefix) && value != "" && !reserved(name) {
			env[name] = value
		}
	}
	return env
}

// reserved reports whether a variable says who or where one node is. Given to every
// node, it would make them clash, or leave plain HTTP on loopback.
func reserved(name string) bool {
	setting, ours := strings.CutPrefix(name, envPrefix)
	return ours && slices.Contains([]string{
		"CONFIG", "NAME", "CREDENTIALS", "REGION", "HOME_REGION", "ELASTICSEARCH_PREFIX", "KAFKA_TOPIC",
		"LISTEN", "ADVERTISE", "PUBLIC_URL", "GOSSIP", "GOSSIP_ADVERTISE", "JOIN",
		"TOKEN_SECRET_FILE", "TLS_CERT", "TLS_KEY", "ACME_DOMAIN", "ACME_EMAIL", "ACME_DIRECTORY",
	}, setting)
}

// Ignored returns the names among NAME=VALUE pairs that the launcher keeps from its
// nodes, because it chooses those settings for each.
func Ignored(pairs []string) []string {
	var names []string
	for _, pair := range pairs {
		if name, _, _ := strings.Cut(pair, "="); reserved(name) {
			names = append(names, name)
		}
	}
	return names
}

// keyspace returns a region's own. A keyspace given for all of them is their prefix.
func (e environment) keyspace(region string) string {
	return cmp.Or(e[envKeyspace], "dunlin") + "_" + region
}

// bucket is to S3 what keyspace is to Cassandra.
func (e environment) bucket(region string) string {
	return cmp.Or(e[envS3Bucket], "dunlin") + "-" + region
}

// of returns a node's whole environment. As in production, an edge knows no database
// and no other node the token secret.
func (e environment) of(node *Node) []string {
	own := maps.Clone(e)
	if node.Role != protocol.NodeEdge {
		own[envKeyspace] = e.keyspace(node.Region)
		if e[envS3] != "" {
			own[envS3Bucket] = e.bucket(node.Region)
		}
		delete(own, envTokenSecret)
	} else {
		maps.DeleteFunc(own, func(name, _ string) bool {
			return slices.ContainsFunc(notForEdges, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		})
	}
	pairs := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, envPrefix) })
	for _, name := range slices.Sorted(maps.Keys(own)) {
		pairs = append(pairs, name+"="+own[name])
	}
	return pairs
}
