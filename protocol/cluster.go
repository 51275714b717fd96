package protocol

// Placement says where a workspace's data may be stored.
type Placement struct {
	Home    string   `json:"home" doc:"The region of new channels, unless their creator chooses another, and of the workspace's own records."`
	Regions []string `json:"regions" doc:"The regions in which its channels may be, home included."`
}

// NodeRole is what a process does in a deployment.
type NodeRole string

// The roles of nodes.
const (
	NodeEdge NodeRole = "edge"
	NodeCore NodeRole = "core"
	// NodeTiering does a region's work beside chat, and owns no shard.
	NodeTiering NodeRole = "tiering"
	// NodeEmbedded is all three, in one process.
	NodeEmbedded NodeRole = "embedded"
)

// NodeState is what a node is doing, as the core that answered sees it.
type NodeState string

// The states of a node.
const (
	NodeStarting NodeState = "starting"
	NodeServing  NodeState = "serving"
	NodeDraining NodeState = "draining"
	// NodeUnreachable is alive as far as gossip knows, but does not answer.
	NodeUnreachable NodeState = "unreachable"
)

// Status describes a deployment.
type Status struct {
	Nodes  []NodeStatus  `json:"nodes"`
	Shards []ShardStatus `json:"shards" doc:"Every shard of each region that answered."`
}

// NodeStatus describes one process.
type NodeStatus struct {
	Name     string    `json:"name"`
	Role     NodeRole  `json:"role" enum:"edge,core,tiering,embedded"`
	Region   string    `json:"region,omitzero"`
	State    NodeState `json:"state" enum:"starting,serving,draining,unreachable"`
	Address  string    `json:"address,omitzero" doc:"An edge's URL, or a core's relay address."`
	Sessions int       `json:"sessions" doc:"Those that an edge holds, or that a core can deliver to."`
}

// ShardStatus describes one shard.
type ShardStatus struct {
	Region     string `json:"region,omitzero"`
	Shard      int    `json:"shard"`
	Owner      string `json:"owner,omitzero" doc:"The node that serves it. Absent during a takeover."`
	Position   uint64 `json:"position" doc:"The journal's last commit."`
	LagCommits uint64 `json:"lag_commits" doc:"Commits not yet projected into history."`
	LagMS      int64  `json:"lag_ms" doc:"The age of the oldest of them."`
	Messages   int64  `json:"messages" doc:"Messages and replies committed since its owner took it over, imports aside."`
	AckWaitUS  int64  `json:"ack_wait_us" doc:"The sum of their waits, in microseconds, from reaching the owner to being acknowledged."`
}
