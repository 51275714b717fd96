package protocol

// Scope is some of a workspace's events: all in its channels, and all that its users sent,
// or received while they were members, between its dates. An edit, deletion or reaction
// is also in it if its message was sent between them.
type Scope struct {
	All      bool     `json:"all,omitzero" doc:"Every channel of the workspace."`
	Users    []string `json:"users,omitempty"`
	Channels []string `json:"channels,omitempty"`
	From     TS       `json:"from,omitzero" doc:"The first moment covered. Absent: from the start."`
	To       TS       `json:"to,omitzero" doc:"The last moment covered. Absent: what is yet to be said, too."`
}

// Hold is a legal hold: nothing in its scope is destroyed until it is released.
type Hold struct {
	Matter string `json:"matter"`
	Scope
	CreatedBy  string `json:"created_by"`
	CreatedTS  TS     `json:"created_ts"`
	AmendedTS  TS     `json:"amended_ts,omitzero"`
	ReleasedBy string `json:"released_by,omitzero"`
	ReleasedTS TS     `json:"released_ts,omitzero"`
}
