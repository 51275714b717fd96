package launcher

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/dunlin-im/dunlin/protocol"
)

// ManifestFile is the name of the [Manifest] in a cluster's folder. It appears once the
// cluster serves.
const ManifestFile = "cluster.json"

// Manifest describes a cluster to other programs.
type Manifest struct {
	TokenSecret   string         `json:"token_secret"`
	Nodes         []ManifestNode `json:"nodes"`
	Cassandra     []string       `json:"cassandra"`
	Redis         string         `json:"redis"`
	S3            string         `json:"s3,omitzero"`
	Elasticsearch string         `json:"elasticsearch,omitzero"`
	Kafka         string         `json:"kafka,omitzero"`
}

// ManifestNode describes one dunlin process.
type ManifestNode struct {
	Name   string            `json:"name"`
	Role   protocol.NodeRole `json:"role"`
	Region string            `json:"region"`
	PID    int               `json:"pid"`
	// URL is an edge's, and Keyspace any other node's.
	URL      string `json:"url,omitzero"`
	Keyspace string `json:"keyspace,omitzero"`
	Log      string `json:"log"`
}

// Manifest describes the cluster as it now is.
func (c *Cluster) Manifest() Manifest {
	manifest := Manifest{
		TokenSecret: c.TokenSecret, Cassandra: strings.Split(c.env[envCassandra], ","), Redis: c.env[envRedis],
		S3: c.env[envS3], Elasticsearch: c.env[envElasticsearch], Kafka: c.env[envKafka],
	}
	for _, node := range c.Nodes {
		entry := ManifestNode{Name: node.Name, Role: node.Role, Region: node.Region, PID: node.PID, Log: node.LogPath()}
		if node.Role == protocol.NodeEdge {
			entry.URL = node.URL()
		} else {
			entry.Keyspace = c.Keyspace(node.Region)
		}
		manifest.Nodes = append(manifest.Nodes, entry)
	}
	return manifest
}

func (c *Cluster) writeManifest() error {
	text, err := json.MarshalIndent(c.Manifest(), "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(c.Dir, ManifestFile), append(text, '\n'), 0o600)
}
