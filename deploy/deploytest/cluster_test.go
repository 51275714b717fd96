//go:build cluster && linux

package deploytest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/deploy/services"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
)

// site is what a cluster's nodes depend on.
type site struct {
	binary, cassandra, redis string
	s3                       servicestest.Bucket
}

func TestClusters(t *testing.T) {
	at := site{binary: build(t), redis: servicestest.Redis(t).Address, s3: servicestest.S3(t)}
	at.cassandra = servicestest.Cassandra(t, services.CassandraOptions{Settings: composeCassandra(t)}).Addresses()[0]
	t.Run("Compose", at.testCompose)
	t.Run("a region and a POP by Helm", at.testHelm)
}

// composeCassandra returns Compose's settings for Cassandra, but for its addresses. A first layer
// takes away those of the tests' own that it must supply.
func composeCassandra(t *testing.T) []services.Settings {
	var settings services.Settings
	check(t, yaml.Unmarshal([]byte(strings.ReplaceAll(read(t, "../docker/cassandra.yaml"), "/var/lib/cassandra", t.TempDir())), &settings))
	for _, address := range []string{"listen_address", "rpc_address", "seed_provider"} {
		delete(settings, address)
	}
	return []services.Settings{{"commitlog_sync": nil, "paxos_variant": nil, "initial_token": nil}, settings}
}

// service is one of Compose's, as its own tool reads it.
type service struct {
	Image       string
	Command     []string
	Environment map[string]string
	Volumes     []struct{ Source, Target string }
	Ports       []struct {
		HostIP    string `json:"host_ip"`
		Published string
		Target    int
	}
	Grace string `json:"stop_grace_period"`
}

func (at site) testCompose(t *testing.T) {
	var project struct{ Services map[string]service }
	check(t, json.Unmarshal([]byte(output(t, tools(t).Compose, "-f", "../docker/compose.yaml", "config", "--format", "json")), &project))

	// The script keeps the secrets that it finds, so it is given those of the S3 server here.
	volumes := t.TempDir()
	for _, volume := range project.Services["secrets"].Volumes {
		if name, isVolume := strings.CutPrefix(volume.Target, "/secrets/"); isVolume {
			check(t, os.Mkdir(filepath.Join(volumes, name), 0o700))
		}
	}
	write(t, filepath.Join(volumes, "authority", "s3-access-key"), at.s3.AccessKey)
	write(t, filepath.Join(volumes, "authority", "s3-secret-key"), at.s3.SecretKey)
	t.Setenv("PATH", filepath.Dir(at.binary)+":"+os.Getenv("PATH"))
	for range 2 {
		output(t, "sh", "../docker/make-secrets.sh", volumes, strings.TrimSpace(output(t, "id", "-u")))
	}

	// The search server and Kafka are not run: a core serves chat without them.
	nextHost, hosts := newNetwork(), map[string]string{}
	addresses := []string{"cassandra:9042", at.cassandra, "redis://redis:6379", "redis://" + at.redis, "s3:8333", at.s3.Address, "S3_BUCKET=dunlin", "S3_BUCKET=" + at.s3.Bucket}
	for name, s := range project.Services {
		hosts[name] = nextHost()
		addresses = append(addresses, name+":", hosts[name]+":")
		for _, port := range s.Ports {
			addresses = append(addresses, "//"+port.HostIP+":"+port.Published, "//"+process.Address(hosts[name], port.Target))
		}
	}
	nodes := map[string]container{}
	for name, s := range project.Services {
		if s.Image != project.Services["secrets"].Image || s.Command == nil {
			continue
		}
		env := after(t, dockerfile, "ENV ")
		for variable, value := range s.Environment {
			env = append(env, variable+"="+value)
		}
		at.wantKnown(t, s.Command[0], s.Environment)
		own := []string{s.Volumes[0].Target, filepath.Join(volumes, s.Volumes[0].Source), "/var/lib/dunlin", t.TempDir(), "127.0.0.1:7422", hosts[name] + ":7422"}
		local := strings.NewReplacer(append(own, addresses...)...).Replace
		nodes[name] = container{start(t, process.Command{Name: name, Path: at.binary, Args: s.Command, Env: env}, local), hosts[name] + ":7422", must(time.ParseDuration(s.Grace))(t)}
	}
	for _, node := range nodes {
		node.awaitProbe(t, "/readyz")
	}
	f := front{url: "http://" + hosts["edge-1"] + ":7420", secret: read(t, filepath.Join(volumes, "edge-1", "token-secret"))}
	f.awaitEdges(t, 2)
	f.chatThrough(t, nodes["core-1"], nodes["edge-1"], nodes["tiering"])
}

// wantKnown fails for a variable that is none of a role's flags. The binary would ignore it.
func (at site) wantKnown(t *testing.T, role string, env map[string]string) {
	command := []string{role, "--help"}
	if role == "tiering" {
		command = []string{role, "node", "--help"}
	}
	help := output(t, at.binary, command...)
	for variable := range env {
		if strings.HasPrefix(variable, "DUNLIN_") && !regexp.MustCompile(`\$`+variable+`\b`).MatchString(help) {
			t.Errorf("dunlin %s does not read %s", role, variable)
		}
	}
}
