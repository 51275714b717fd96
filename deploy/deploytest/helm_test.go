//go:build cluster && linux

package deploytest

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/dunlin-im/dunlin/core/store/storetest"
	"github.com/dunlin-im/dunlin/deploy/process"
)

const chart = "../helm/dunlin"

func values(example string, settings ...string) []string {
	return []string{chart, "--kube-version=1.34.0", "--values=../helm/examples/" + example + ".yaml", "--set=" + strings.Join(append(settings, "image=dunlin:test"), ",")}
}

// render returns the documents of a release of one of the examples.
func render(t *testing.T, release, example string, settings ...string) []string {
	return strings.Split(output(t, tools(t).Helm, append([]string{"template", release}, values(example, settings...)...)...), "---\n")[1:]
}

func TestChartIsLintedAndRefusesWhatCannotStart(t *testing.T) {
	for _, example := range []string{"region", "pop"} {
		output(t, tools(t).Helm, append([]string{"lint", "--strict"}, values(example)...)...)
	}
	for setting, complaint := range map[string]string{
		"homeRegion=":                     "cores need homeRegion",
		"core.replicas=0":                 "needs join",
		"storage.settings.cassandra=null": "need storage.settings.cassandra",
		"edge.domain=":                    "need edge.domain",
		"edge.tlsSecret=":                 "need edge.tlsSecret",
	} {
		said, err := exec.CommandContext(bounded(t), tools(t).Helm, append([]string{"template", "eu"}, values("region", setting)...)...).CombinedOutput()
		if err == nil || !strings.Contains(string(said), complaint) {
			t.Errorf("with %s, helm says %.200q, want %q", setting, said, complaint)
		}
	}
}

type probe struct {
	HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
}

// podSpec has what a kubelet needs in order to start one of the chart's pods.
type podSpec struct {
	Grace      int `yaml:"terminationGracePeriodSeconds"`
	Containers []struct {
		Args  []string
		Env   []struct{ Name, Value string }
		Ports []struct {
			Name   string
			Number int `yaml:"containerPort"`
		}
		Readiness probe `yaml:"readinessProbe"`
		Liveness  probe `yaml:"livenessProbe"`
		Mounts    []struct {
			Name string
			Path string `yaml:"mountPath"`
		} `yaml:"volumeMounts"`
	}
	Volumes []struct {
		Name      string
		Projected struct {
			Sources []struct {
				Secret struct {
					Name     string
					Optional bool
					Items    []struct{ Key, Path string }
				}
			}
		}
	}
}

type pod struct {
	name, host string
	podSpec
}

func podsOf(t *testing.T, documents []string, nextHost func() string) (pods []pod) {
	for _, document := range documents {
		var object struct {
			Metadata struct{ Name string }
			Spec     struct {
				Replicas int
				Template struct{ Spec podSpec }
			}
		}
		check(t, yaml.Unmarshal([]byte(document), &object))
		for i := range object.Spec.Replicas {
			pods = append(pods, pod{fmt.Sprint(object.Metadata.Name, "-", i), nextHost(), object.Spec.Template.Spec})
		}
	}
	return pods
}

// startPod does a kubelet's part. Each Secret is a folder under secrets.
func (at site) startPod(t *testing.T, p pod, secrets string, addresses *strings.Replacer) container {
	root, spec := t.TempDir(), p.Containers[0]
	for _, volume := range p.Volumes {
		check(t, os.Mkdir(filepath.Join(root, volume.Name), 0o700))
		for _, source := range volume.Projected.Sources {
			for _, item := range source.Secret.Items {
				if !source.Secret.Optional {
					write(t, filepath.Join(root, volume.Name, item.Path), read(t, filepath.Join(secrets, source.Secret.Name, item.Key)))
				}
			}
		}
	}
	own := []string{"$(POD_NAME)", p.name, "$(POD_IP)", p.host}
	for _, mount := range spec.Mounts {
		own = append(own, "="+mount.Path, "="+filepath.Join(root, mount.Name))
	}
	env, variables := after(t, dockerfile, "ENV "), map[string]string{}
	for _, variable := range spec.Env {
		env, variables[variable.Name] = append(env, variable.Name+"="+variable.Value), variable.Value
	}
	at.wantKnown(t, spec.Args[0], variables)
	local := func(word string) string { return addresses.Replace(strings.NewReplacer(own...).Replace(word)) }
	c := container{grace: time.Duration(p.Grace) * time.Second}
	c.Process = start(t, process.Command{Name: p.name, Path: at.binary, Args: slices.Clone(spec.Args), Env: env}, local)
	for _, port := range spec.Ports {
		if probed := spec.Readiness.HTTPGet.Port; port.Name == probed && spec.Liveness.HTTPGet.Port == probed {
			c.ops = process.Address(p.host, port.Number)
		}
	}
	return c
}

func (at site) testHelm(t *testing.T) {
	nextHost, secrets, identity := newNetwork(), t.TempDir(), read(t, storetest.LoopbackIdentity(t))
	region := podsOf(t, render(t, "eu", "region", "core.replicas=2", "edge.replicas=1", "storage.settings.cassandra-replication=1", "storage.settings.s3-bucket="+at.s3.Bucket), nextHost)
	pop := podsOf(t, render(t, "ams", "pop", "edge.replicas=1"), nextHost)
	f := front{url: "https://" + pop[0].host + ":7420", secret: rand.Text() + rand.Text(), tls: &tls.Config{RootCAs: x509.NewCertPool(), ServerName: process.Loopback}}
	f.tls.RootCAs.AppendCertsFromPEM([]byte(identity))
	for key, content := range map[string]string{
		"dunlin-tls/tls.crt": identity, "dunlin-tls/tls.key": identity, "dunlin-tokens/token-secret": f.secret,
		"dunlin-storage/redis": "redis://" + at.redis, "dunlin-storage/s3-access-key": at.s3.AccessKey, "dunlin-storage/s3-secret-key": at.s3.SecretKey,
	} {
		write(t, filepath.Join(secrets, key), content)
	}
	addresses := []string{
		"cassandra.storage.svc:9042", at.cassandra, "https://s3.example.com", at.s3.URL(),
		"eu-gossip.default.svc", region[0].host, "gossip.eu.example.com", region[1].host, "ams-gossip.default.svc", pop[0].host,
	}
	pods, nodes := slices.Concat(region, pop), map[string]container{}
	for _, p := range pods {
		output(t, at.binary, "cluster", "init", secrets, "--"+p.Containers[0].Args[0], p.name)
		addresses = append(addresses, p.name+".chat.example.com", p.host+":7420")
	}
	for _, p := range pods {
		nodes[p.name] = at.startPod(t, p, secrets, strings.NewReplacer(addresses...))
	}
	for _, p := range pods {
		nodes[p.name].awaitProbe(t, p.Containers[0].Liveness.HTTPGet.Path)
		nodes[p.name].awaitProbe(t, p.Containers[0].Readiness.HTTPGet.Path)
	}
	f.awaitEdges(t, 2)
	f.chatThrough(t, nodes["eu-core-0"], nodes["ams-edge-0"], nodes["eu-tiering-0"])
}
