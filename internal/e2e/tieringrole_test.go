package e2e

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering"
)

// shared has the real servers, each started by the first test that needs it.
var shared servicestest.Shared

// tieringRoles is a server's tiering role in each region. They start and stop with it.
type tieringRoles struct {
	// configureTiering, if a feature's prepare sets it, changes each role's configuration.
	configureTiering func(region string, config *tiering.Config)
	roles            map[string]*tieringRole
}

type tieringRole struct {
	objects objectstore.Store
	// core is the configuration last given to a core of the region.
	core   core.Config
	region *region.Region
	stop   func() // nil unless it is running
}

// take returns what stops the role, which from then on counts as stopped.
func (r *tieringRole) take() (stop func()) {
	if stop, r.stop = r.stop, nil; stop == nil {
		return func() {}
	}
	return stop
}

func (s *server) roleIn(name string) *tieringRole {
	if s.roles == nil {
		s.roles = make(map[string]*tieringRole)
	}
	if s.roles[name] == nil {
		s.roles[name] = new(tieringRole)
	}
	return s.roles[name]
}

// regionIn returns what a region's tiering role works through. A restart replaces it.
func (s *server) regionIn(name string) *region.Region { return s.roleIn(name).region }

// objectsIn returns a region's object storage, as its nodes have it.
func (s *server) objectsIn(name string) objectstore.Store { return s.roleIn(name).core.Files.Objects }

// plainObjectsIn returns it before a feature has wrapped it: a folder, or a bucket where
// there are real servers. It outlasts restarts.
func (s *server) plainObjectsIn(name string) objectstore.Store {
	role := s.roleIn(name)
	switch {
	case role.objects != nil:
	case s.realServers:
		s3, bucket := shared.S3(s.t), name+"-"+strings.ToLower(rand.Text())
		check(s.t, s3.MakeBucket(bounded(s.t), bucket))
		opened := must(objectstore.OpenS3(bounded(s.t), objectstore.S3Config{Endpoint: s3.URL(), Bucket: bucket, AccessKey: s3.AccessKey, SecretKey: s3.SecretKey}))(s.t)
		s.t.Cleanup(opened.Close)
		role.objects = opened
	default:
		role.objects = must(objectstore.OpenFolder(s.t.TempDir()))(s.t)
	}
	return role.objects
}

// startTiering starts a region's role, on a new node in a cluster, stopping any that runs.
func (s *server) startTiering(name string) {
	s.stopTiering(name)
	config := tiering.Config{Name: "tiering-" + name}
	if s.configureTiering != nil {
		s.configureTiering(name, &config)
	}
	through, stopNode := s.deployment.tieringNode(name)
	stopWork := tiering.Start(s.t.Context(), through, config)
	role := s.roleIn(name)
	role.region, role.stop = through, func() {
		stopWork()
		stopNode()
	}
}

func (s *server) stopTiering(name string) { s.roleIn(name).take()() }

func (s *server) stopAllTiering() {
	for _, name := range s.regions {
		s.stopTiering(name)
	}
}

func TestTieringNodeCallsTheCoresAndIsNotOne(t *testing.T) {
	c := newCluster(t)
	ctx, far := bounded(t), c.regionIn(abroad)
	eventually(t, "status lists the tiering nodes", func() bool {
		nodes := must(c.admin().Status(ctx))(t).Nodes
		return len(slices.DeleteFunc(nodes, func(node protocol.NodeStatus) bool { return node.Role != protocol.NodeTiering })) == 2
	})
	for _, answer := range far.Peers.Everywhere(ctx, "none", nil) {
		if strings.HasPrefix(answer.Core, "tiering") {
			t.Errorf("%s counts as a core", answer.Core)
		}
	}

	// It has the workspace cached from before that was allowed in its region.
	admin := c.as(protocol.Identity{Workspace: "w", User: "root", Role: protocol.RoleAdmin})
	must(far.Workspaces.Get(ctx, "w"))(t)
	admin.want(ok, "PUT /v1/admin/regions", `{"home":"home","regions":["home","abroad"]}`)
	admin.want(http.StatusCreated, "POST /v1/channels", `{"kind":"private","id":"c","region":"abroad"}`)
	if view := must(far.Views(ctx, "w", []string{"c"}))(t)[0]; view.Info == nil || view.Region != abroad {
		t.Errorf("the view is %+v", view)
	}
	check(t, far.Flush(ctx))

	near := c.regionIn(home)
	for range 2 {
		changed := must(near.ChangePolicy(ctx, must(near.Workspaces.Get(ctx, "w"))(t), func(*policy.Policy) (bool, error) { return false, nil }))(t)
		if got := must(far.Chat.PolicyOf(ctx, "w"))(t); got == nil || got.Revision != changed.Revision {
			t.Errorf("after revision %d of the policy, another node has %+v", changed.Revision, got)
		}
	}

	c.stopCore(c.cores[2], (*gossip.Cluster).Leave)
	eventually(t, "its region counts as down", func() bool {
		return !near.Workspaces.Regions.Serving(abroad) && !far.Workspaces.Regions.Serving(abroad)
	})
}
