package services

import (
	"context"
	"path/filepath"
)

// Tools are the programs with which tests check the files for Compose and Kubernetes.
type Tools struct{ Helm, Compose, APIServer, Etcd string }

// FetchTools returns their paths. They are of fixed versions, since a later one may warn of more.
func FetchTools(ctx context.Context, o Options) (tools Tools, _ error) {
	for _, tool := range []struct {
		path          *string
		program, spec string
	}{
		{&tools.Helm, "helm", "kubernetes-helm=4.2.0"},
		{&tools.Compose, "docker-compose", "docker-compose=5.5.1"},
		{&tools.APIServer, "kube-apiserver", "kubernetes-server=1.34.3"},
		{&tools.Etcd, "etcd", "etcd"},
	} {
		dir, err := o.fetchConda(ctx, condaPackage{title: tool.program, folder: tool.program, spec: tool.spec, otherwise: "leave out this test"})
		if err != nil {
			return tools, err
		}
		*tool.path = filepath.Join(dir, "bin", tool.program)
	}
	return tools, nil
}
