package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"

	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/pki"
	"github.com/dunlin-im/dunlin/protocol"
)

// nodeFlags say who a node of a cluster is, and how it finds the others.
type nodeFlags struct {
	Credentials     string   `placeholder:"DIR" group:"Cluster" help:"This node's folder from \"dunlin cluster init\". Without it, the node stays on loopback."`
	Name            string   `group:"Cluster" help:"This node's name, if it has no credentials."`
	Region          string   `required:"" group:"Cluster" help:"The region that this node is in: lower-case letters, digits and -."`
	Gossip          string   `default:"127.0.0.1:7946" placeholder:"HOST:PORT" group:"Cluster" help:"Where to gossip, by TCP and UDP (${default})."`
	GossipAdvertise string   `placeholder:"HOST:PORT" group:"Cluster" help:"Where others reach that port, if not there."`
	Join            []string `placeholder:"HOST:PORT" group:"Cluster" help:"The gossip ports of some other nodes."`
}

func checkRegion(flag, region string) error {
	if !regexp.MustCompile(`^[a-z][a-z0-9-]{0,31}$`).MatchString(region) {
		return fmt.Errorf("%s %q must be 1 to 32 lower-case letters, digits and -, starting with a letter", flag, region)
	}
	return nil
}

// identify returns the node as gossip will tell of it, and its credentials, which may be nil.
func (f *nodeFlags) identify(role protocol.NodeRole) (gossip.Node, *pki.Credentials, error) {
	self := gossip.Node{Name: f.Name, Role: role, Region: f.Region}
	if err := checkRegion("--region", f.Region); err != nil {
		return self, nil, err
	}
	if f.Credentials == "" {
		if f.Name == "" {
			return self, nil, errors.New(`give --credentials, from "dunlin cluster init", or --name for a trial on loopback`)
		}
		return self, nil, nil
	}
	credentials, err := pki.Load(f.Credentials)
	switch {
	case err != nil:
		return self, nil, err
	case credentials.Role != role:
		return self, nil, fmt.Errorf("the credentials in %s are for the role %s, not %s", f.Credentials, credentials.Role, role)
	case f.Name != "" && f.Name != credentials.Name:
		return self, nil, fmt.Errorf("the credentials in %s are for %s, not %s", f.Credentials, credentials.Name, f.Name)
	}
	self.Name = credentials.Name
	return self, credentials, nil
}

func (f *nodeFlags) join(ctx context.Context, self gossip.Node, credentials *pki.Credentials, logger *slog.Logger) (*gossip.Cluster, error) {
	return gossip.Join(ctx, gossip.Config{Self: self, Bind: f.Gossip, Advertise: f.GossipAdvertise, Seeds: f.Join, Credentials: credentials, Logger: logger})
}
