package services

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// The releases that are fetched.
const (
	ElasticsearchVersion = "8.19.7"
	OpenSearchVersion    = "3.5.0"
)

// SearchProduct is a kind of search server.
type SearchProduct string

// The search servers. Elasticsearch is the reduced build that its makers publish for
// Maven: the whole server with its security, and no other optional module.
const (
	Elasticsearch SearchProduct = "elasticsearch"
	OpenSearch    SearchProduct = "opensearch"
)

func (p SearchProduct) name() string {
	if p == "" {
		return string(Elasticsearch)
	}
	return string(p)
}

// searchInstall is where a product is, and how it differs from the other.
type searchInstall struct {
	title, home, javaHome string
	// envPrefix starts the names of the variables that its scripts read.
	envPrefix string
	settings  Settings
	jvm       []string
}

func (o Options) installSearch(ctx context.Context, product SearchProduct) (searchInstall, error) {
	switch SearchProduct(product.name()) {
	case Elasticsearch:
		return o.installElasticsearch(ctx)
	case OpenSearch:
		return o.installOpenSearch(ctx)
	}
	return searchInstall{}, fmt.Errorf("the search server is %s or %s, not %q", Elasticsearch, OpenSearch, product)
}

func (o Options) installElasticsearch(ctx context.Context) (searchInstall, error) {
	java, err := findJava(ctx)
	if err == nil {
		java, err = exec.LookPath(java)
	}
	if err == nil {
		java, err = filepath.EvalSymlinks(java)
	}
	if err != nil {
		return searchInstall{}, err
	}
	const release = "elasticsearch-" + ElasticsearchVersion
	dir, err := o.cached(ctx, release, func(dir string) error {
		const artifact = "org.elasticsearch.distribution.integ-test-zip:elasticsearch:" + ElasticsearchVersion + ":zip"
		if err := o.runMaven(ctx, dir, nil, "copy", "-Dartifact="+artifact, "-DoutputDirectory="+dir); err != nil {
			return err
		}
		path := filepath.Join(dir, release+".zip")
		archive, err := zip.OpenReader(path)
		if err != nil {
			return err
		}
		return errors.Join(os.CopyFS(dir, archive), archive.Close(), os.Remove(path))
	})
	return searchInstall{
		title: "Elasticsearch", home: filepath.Join(dir, release), javaHome: filepath.Dir(filepath.Dir(java)), envPrefix: "ES_",
		settings: Settings{"xpack.security.enabled": false, "telemetry.metrics.enabled": false, "telemetry.tracing.enabled": false},
	}, err
}

func (o Options) installOpenSearch(ctx context.Context) (searchInstall, error) {
	dir, err := o.fetchConda(ctx, condaPackage{
		title: "OpenSearch", folder: "opensearch-" + OpenSearchVersion, spec: "opensearch=" + OpenSearchVersion,
		otherwise: "use Elasticsearch",
	})
	if err != nil {
		return searchInstall{}, err
	}
	home := filepath.Join(dir, "libexec", "opensearch")
	return searchInstall{
		title: "OpenSearch", home: home, javaHome: filepath.Join(dir, "lib", "jvm"), envPrefix: "OPENSEARCH_",
		jvm: []string{"-javaagent:" + filepath.Join(home, "agent", "opensearch-agent.jar")},
	}, os.MkdirAll(filepath.Join(home, "plugins"), 0o755) // it needs one, and the package has none
}
