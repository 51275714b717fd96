//go:build cluster && linux

package deploytest

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/dunlin-im/dunlin/core/store/storetest"
	"github.com/dunlin-im/dunlin/deploy/process"
)

// apiServer is Kubernetes' own, with no nodes: it judges objects, and runs nothing.
type apiServer struct {
	url, token string
	client     *http.Client
}

func startAPIServer(t *testing.T) apiServer {
	ports, dir, identity := must(process.FreePorts(3, process.Loopback))(t), t.TempDir(), storetest.LoopbackIdentity(t)
	etcd, peers := "http://"+process.Address(process.Loopback, ports[0]), "http://"+process.Address(process.Loopback, ports[1])
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM([]byte(read(t, identity)))
	s := apiServer{"https://" + process.Address(process.Loopback, ports[2]), rand.Text(), &http.Client{Transport: &http.Transport{TLSClientConfig: trust}}}
	write(t, filepath.Join(dir, "tokens"), s.token+",admin,admin,system:masters\n")
	asIs := func(word string) string { return word }
	start(t, process.Command{Name: "etcd", Path: tools(t).Etcd, Args: []string{
		"--data-dir=" + filepath.Join(dir, "etcd"), "--listen-client-urls=" + etcd, "--advertise-client-urls=" + etcd,
		"--listen-peer-urls=" + peers, "--initial-advertise-peer-urls=" + peers, "--initial-cluster=default=" + peers,
	}}, asIs)
	server := start(t, process.Command{Name: "kube-apiserver", Path: tools(t).APIServer, Args: []string{
		"--etcd-servers=" + etcd, "--bind-address=" + process.Loopback, "--advertise-address=" + process.Loopback, fmt.Sprint("--secure-port=", ports[2]),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24", "--token-auth-file=" + filepath.Join(dir, "tokens"),
		"--tls-cert-file=" + identity, "--tls-private-key-file=" + identity,
		"--service-account-issuer=" + s.url, "--service-account-key-file=" + identity, "--service-account-signing-key-file=" + identity,
	}}, asIs)
	check(t, server.Await(bounded(t), func() error { return s.call(t, http.MethodGet, "/readyz", "") }))
	check(t, server.CheckLoopback())
	return s
}

// call counts a warning as a refusal.
func (s apiServer) call(t *testing.T, method, path, document string) error {
	request := must(http.NewRequestWithContext(t.Context(), method, s.url+path, strings.NewReader(document)))(t)
	request.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Content-Type": {"application/yaml"}}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode >= http.StatusMultipleChoices || response.Header["Warning"] != nil {
		return fmt.Errorf("%s: %s %q %.600s", path, response.Status, response.Header["Warning"], body)
	}
	return nil
}

func (s apiServer) try(t *testing.T, namespace, document string) error {
	var object struct {
		APIVersion string `yaml:"apiVersion"`
		Kind       string
	}
	check(t, yaml.Unmarshal([]byte(document), &object))
	group := "/apis/"
	if object.APIVersion == "v1" {
		group = "/api/"
	}
	path := fmt.Sprintf("%s%s/namespaces/%s/%ss?dryRun=All&fieldValidation=Strict", group, object.APIVersion, namespace, strings.ToLower(object.Kind))
	return s.call(t, http.MethodPost, path, document)
}

func TestKubernetesAcceptsTheChart(t *testing.T) {
	server := startAPIServer(t)
	check(t, server.call(t, http.MethodPost, "/api/v1/namespaces", "metadata: {name: chat, labels: {pod-security.kubernetes.io/warn: restricted}}"))
	documents := slices.Concat(render(t, "eu", "region"), render(t, "ams", "pop", "edge.service.type=ClusterIP"))
	for _, document := range documents {
		if err := server.try(t, "chat", document); err != nil {
			t.Error(err)
		}
	}

	nodes := documents[slices.IndexFunc(documents, func(document string) bool { return strings.Contains(document, "kind: StatefulSet") })]
	for right, wrong := range map[string]string{"readinessProbe": "readynessProbe", "runAsNonRoot: true": "runAsNonRoot: false"} {
		if server.try(t, "chat", strings.Replace(nodes, right, wrong, 1)) == nil {
			t.Errorf("the server does not object to %s", wrong)
		}
	}
}
