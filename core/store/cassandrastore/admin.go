package cassandrastore

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gocql/gocql"
)

const (
	// adminTimeout allows for a change of schema, which flushes tables on a busy node.
	adminTimeout = 30 * time.Second
	// schemaAgreementTimeout is spent in full on each change while a node is down.
	schemaAgreementTimeout = 5 * time.Second
)

// admin is the session of a start-up. It needs no keyspace, and speaks to chosen nodes.
type admin struct {
	config     Config
	session    *gocql.Session
	datacenter string
	// nodes are those of the datacenter, up or not, by address.
	nodes []*gocql.HostInfo
}

func connectAdmin(ctx context.Context, config Config) (*admin, error) {
	policy := &chosenNode{HostSelectionPolicy: gocql.RoundRobinHostPolicy(), hosts: make(map[string]*gocql.HostInfo)}
	cluster := config.cluster(policy)
	cluster.Timeout, cluster.MaxWaitSchemaAgreement, cluster.NumConns = adminTimeout, schemaAgreementTimeout, 1
	session, err := cluster.CreateSession()
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", strings.Join(config.Hosts, ", "), err)
	}
	a, hosts := &admin{config: config, session: session, datacenter: config.Datacenter}, policy.all()
	if a.datacenter == "" {
		a.datacenter, err = discoverDatacenter(ctx, config.Hosts, hosts)
	}
	a.nodes = slices.DeleteFunc(slices.Clone(hosts), func(host *gocql.HostInfo) bool { return host.DataCenter() != a.datacenter })
	if err == nil && len(a.nodes) == 0 {
		err = fmt.Errorf("no node is in datacenter %q; there are %q", a.datacenter, datacentersOf(hosts))
	}
	if err != nil {
		a.close()
		return nil, err
	}
	return a, nil
}

func (a *admin) close() { closeSession(a.session) }

// discoverDatacenter never guesses: cores that chose differently would not fence each other.
func discoverDatacenter(ctx context.Context, contacts []string, hosts []*gocql.HostInfo) (string, error) {
	datacenters := datacentersOf(hosts)
	if len(datacenters) > 1 {
		var addresses []net.IP
		for _, contact := range contacts {
			if host, _, err := net.SplitHostPort(contact); err == nil {
				contact = host
			}
			resolved, _ := net.DefaultResolver.LookupIP(ctx, "ip", contact) // the others may do
			addresses = append(addresses, resolved...)
		}
		datacenters = datacentersOf(slices.DeleteFunc(slices.Clone(hosts), func(host *gocql.HostInfo) bool {
			return !slices.ContainsFunc(addresses, host.ConnectAddress().Equal)
		}))
	}
	if len(datacenters) != 1 {
		return "", fmt.Errorf("name the datacenter to use, one of %q", datacentersOf(hosts))
	}
	return datacenters[0], nil
}

func datacentersOf(hosts []*gocql.HostInfo) (names []string) {
	for _, host := range hosts {
		names = append(names, host.DataCenter())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// query goes to the first of nodes that has a connection.
func (a *admin) query(ctx context.Context, nodes []*gocql.HostInfo, statement string, args ...any) *gocql.Query {
	return a.session.Query(statement, args...).Consistency(gocql.LocalOne).WithContext(context.WithValue(ctx, chosenKey{}, nodes))
}

// chosenNode is a host policy that lets each query choose, and lists the hosts.
type chosenNode struct {
	gocql.HostSelectionPolicy

	mu    sync.Mutex // guards hosts
	hosts map[string]*gocql.HostInfo
}

type chosenKey struct{}

func (p *chosenNode) AddHost(host *gocql.HostInfo) {
	p.HostSelectionPolicy.AddHost(host)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hosts[host.ConnectAddressAndPort()] = host
}

func (p *chosenNode) all() (hosts []*gocql.HostInfo) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, address := range slices.Sorted(maps.Keys(p.hosts)) {
		hosts = append(hosts, p.hosts[address])
	}
	return hosts
}

func (p *chosenNode) Pick(query gocql.ExecutableQuery) gocql.NextHost {
	nodes, _ := query.Context().Value(chosenKey{}).([]*gocql.HostInfo)
	return func() gocql.SelectedHost {
		if len(nodes) == 0 {
			return nil
		}
		node := chosenHost{nodes[0]}
		nodes = nodes[1:]
		return node
	}
}

type chosenHost struct{ info *gocql.HostInfo }

func (h chosenHost) Info() *gocql.HostInfo { return h.info }
func (chosenHost) Mark(error)              {}
